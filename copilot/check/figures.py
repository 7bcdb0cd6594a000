"""Reading amounts, dates and sentences in text."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

Kind = Literal["date", "money", "percent", "points", "multiple", "plain"]

SCALES = {
    "thousand": 1e3, "k": 1e3, "lakh": 1e5, "million": 1e6, "mn": 1e6, "mm": 1e6, "m": 1e6, "crore": 1e7,
    "billion": 1e9, "bn": 1e9, "bln": 1e9, "b": 1e9, "trillion": 1e12, "tn": 1e12, "t": 1e12,
}  # fmt: skip
CODES = """USD EUR GBP JPY INR CNY HKD CAD AUD NZD CHF SEK NOK DKK ISK KRW TWD SGD MYR IDR THB PHP VND PKR BRL MXN ARS
CLP COP PEN ZAR ZAc EGP NGN ILS ILA SAR AED QAR KWD PLN CZK HUF RON RUB TRY"""
# Each sign or word, with its kind, its size and its currency.
UNITS: dict[str, tuple[Kind, float, str | None]] = {
    **{code: ("money", 1, code.upper()) for code in CODES.split()},
    **dict.fromkeys(["$", "US$", "dollars", "US dollars", "U.S. dollars"], ("money", 1, "USD")),
    **dict.fromkeys(["€", "euros"], ("money", 1, "EUR")),
    **dict.fromkeys(["£", "pounds"], ("money", 1, "GBP")),
    **dict.fromkeys(["¥", "yen"], ("money", 1, "JPY")),
    **dict.fromkeys(["₹", "rupees"], ("money", 1, "INR")),
    **dict.fromkeys(["GBp", "GBX", "pence", "p"], ("money", 0.01, "GBP")),
    **{"C$": ("money", 1, "CAD"), "A$": ("money", 1, "AUD"), "HK$": ("money", 1, "HKD"), "₩": ("money", 1, "KRW")},
    **{"cents": ("money", 0.01, "USD"), "yuan": ("money", 1, "CNY")},
    **dict.fromkeys(["%", "％", "percent", "per cent", "pct"], ("percent", 0.01, None)),
    **dict.fromkeys(["percentage points", "percentage point", "points", "pp", "pts"], ("points", 0.01, None)),
    **dict.fromkeys(["basis points", "bps", "bp"], ("points", 0.0001, None)),
    **dict.fromkeys(["x", "×", "times"], ("multiple", 1, None)),
}
SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
SPELLED = {word: n for n, word in enumerate(f"{SMALL} seventeen eighteen nineteen".split())} | {
    "twenty": 20, "thirty": 30, "forty": 40, "fifty": 50, "sixty": 60, "seventy": 70, "eighty": 80, "ninety": 90,
}  # fmt: skip
MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
MONTH = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:t|tember)?|Oct(?:ober)?"
    r"|Nov(?:ember)?|Dec(?:ember)?)\b"
)
YEAR = r"(?:19|20)\d\d"
LIST_MARK = r"[ \t]*(?:[-*+•]|\d{1,3}[.)])[ \t]+"

_SIGNS = "|".join(re.escape(unit) for unit in UNITS if not unit.islower() and UNITS[unit][0] == "money")
_UNITS = "|".join(re.escape(unit) for unit in sorted(UNITS, key=len, reverse=True) if "$" not in unit)
_WORD = "|".join(sorted(SPELLED, key=len, reverse=True))
_AMOUNT = (
    rf"(?:(?<![\w%)])(?P<sign>[-−–‑+]))?(?:(?P<before>{_SIGNS})\s?(?P<inner>[-−(])?|(?<![\w.]))"
    r"(?P<digits>(?:\d{1,3}(?:,\d{2,3})*,\d{3}(?!\d)|\d+)(?:\.\d+)?|\.\d+"
    rf"|(?i:(?:{_WORD})(?:[ -](?:{_WORD}|hundred))*(?= (?:[mb]illion|trillion|percent|per cent|dollars))))"
    rf"(?(inner)\)?)(?:(?:[^\S\n]|-(?=\w{{4}}))?(?P<scale>(?i:{'|'.join(SCALES)}))\b(?![-&/]\w))?"
    rf"(?:[^\S\n]?(?P<after>{_UNITS})(?:(?<![A-Za-z])|(?![A-Za-z])))?(?(before)|(?(after)|(?!\w|[.,]\d)))"
)
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?"
_DATES = (
    rf"\b(?P<year>{YEAR})[-‑/](?P<month>[01]?\d)[-‑/](?P<day>[0-3]?\d)(?!\d)",
    rf"\b(?P<month>[0-3]?\d)/(?P<day>[0-3]?\d)/(?P<year>{YEAR})\b",
    rf"\b(?P<month>{MONTH})\.? {_DAY}\b(?![.,]\d|%)(?:,? (?P<year>{YEAR})\b)?",
    rf"(?<![\w.,$]){_DAY}(?: of |[ -])(?P<month>{MONTH})(?:\.?,?[ -](?P<year>{YEAR})\b)?",
)
# Links, citation tags, list numbers, tickers, times of day and the names of filings.
_NO_FIGURES = (
    rf"(?m)!\[[^\]\n]*\]\([^)\n]*\)|(?<=\])\([^)\s]*\)|https?://[^\s)>|]+|\[\^?\w?\d+(?:[,:–-] ?\w?\d+)*\]|^{LIST_MARK}"
    r"|^#+ \d\d?(?:\.\d+)*\.? (?!(?i:[mb]illion|trillion|percent))"
    r"|\b\d+\.[A-Z]{1,3}\b|\b\d\d?:\d\d(?::\d\d)?\b|(?<![$\d.])\b10[KQ]\b"
    r"|\b(?i:pages?|pp?\.|items?|notes?|sections?|tables?|exhibits?|chapters?|slides?) \d+(?:[.–-]\d+)?(?![\d,.]*%)\b"
)
# A whole number without a unit is a name, a rank or a length of time where these stand before or after it.
_NAMED = r"(?:[A-Za-z][-‑]|[#'’]|\b(?i:S&P|Nasdaq|Russell|FTSE|Nikkei|Dow|Fortune|top|form|no\.|rank|step|tier|FY) )$"
_LENGTH = (
    r"[-‑/][A-Za-z]|- (?:and|to|or) |(?:(?:[-–]| to | or )\d+)? "
    r"(?:(?:trading|fiscal|calendar|full|straight|consecutive) )?(?:hour|day|session|week|month|quarter|year)s?\b"
)
_ABBREVIATION = rf"(?:\b(?:Inc|Corp|Co|Ltd|vs|No|pp?|Mr|Ms|Dr|St|approx|e\.g|i\.e|[A-Z])|\b(?=\w{{3,4}}$){MONTH})$"


class Day(NamedTuple):
    """A date, or as much of one as the text gives: 0 stands for what it leaves out."""

    year: int
    month: int = 0
    day: int = 0

    def covers(self, other: "Day") -> bool:
        return all(mine in (0, theirs) for mine, theirs in zip(self, other, strict=True))


@dataclass(eq=False)
class Written:
    """A figure as the text has it."""

    start: int
    end: int
    text: str
    kind: Kind
    size: float = 0.0  # without its sign; 12% is 0.12
    step: float = 0.0  # the worth of its last digit
    sign: int = 0  # 0 where none is written
    currency: str | None = None
    scale: float = 1.0
    day: Day | None = None


def blank(text: str, pattern: str) -> str:
    """The text with every match blanked, so that offsets stay."""
    return re.sub(pattern, lambda found: " " * len(found[0]), text)


def readable(text: str) -> str:
    """The text with blanks for emphasis and for all that can hold digits but no figure."""
    return blank(blank(text, _NO_FIGURES), r"[*`\\\u00a0\u202f]|(?<!\w)_+|_+(?!\w)")


def read_figures(text: str) -> list[Written]:
    figures, rest = [], readable(text)
    for pattern in _DATES:
        for found in re.finditer(pattern, rest):
            month = int(found["month"]) if found["month"].isdigit() else MONTHS.index(found["month"][:3].lower()) + 1
            month, number = (month, int(found["day"])) if month <= 12 else (int(found["day"]), month)
            day = Day(int(found["year"] or 0), month, number)
            figures.append(Written(*found.span(), text[found.start() : found.end()], "date", day=day))
        rest = blank(rest, pattern)
    figures += [_amount(found, text) for found in re.finditer(_AMOUNT, rest) if not _is_name(found, rest)]
    return sorted(figures, key=lambda figure: figure.start)


def _is_name(found: re.Match[str], text: str) -> bool:
    if found["before"] or found["scale"] or found["after"] or "," in found["digits"]:
        return False
    if re.compile(_LENGTH).match(text, found.end()):
        return True
    before = text[max(0, found.start() - 12) : found.start()]
    named = re.fullmatch(YEAR, found["digits"]) or re.search(rf"{_NAMED}|{YEAR}[-–/]$", before)
    return found["digits"].isdigit() and bool(named)


def _amount(found: re.Match[str], text: str) -> Written:
    kind, worth, currency = UNITS.get(found["after"] or found["before"], ("plain", 1, None))
    scale, digits = SCALES.get((found["scale"] or "").lower(), 1), found["digits"].replace(",", "")
    number = 0.0 if digits[0].isalpha() else float(digits)
    for word in re.findall("[a-z]+", digits.lower()):
        number = number * 100 if word == "hundred" else number + SPELLED[word]
    step = 10.0 ** -len(digits.partition(".")[2]) * scale * worth
    sign = 1 if found["sign"] == "+" else -1 if found["sign"] or found["inner"] else 0
    written = text[found.start() : found.end()]
    return Written(*found.span(), written, kind, number * scale * worth, step, sign, currency, scale)


def sentences(text: str) -> list[tuple[int, int]]:
    """Where each sentence starts and ends. A heading or a table's row is one, and a list's mark is part of none."""
    spans = []
    for line in re.finditer(rf"(?m)^(?:{LIST_MARK}|[ \t]*)(\S(?:.*\S)?)", text):
        start, end = line.span(1)
        stops = re.finditer(r"“[^“”]*”(?= \()|([.!?][\"”’)*]*)\s+(?=[^a-z\s(])", "" if line[1][0] in "|#" else line[1])
        for stop in stops:
            if stop[1] and not re.search(_ABBREVIATION, line[1][max(0, stop.start() - 8) : stop.start()]):
                spans.append((start, line.start(1) + stop.end(1)))
                start = line.start(1) + stop.end()
        spans.append((start, end))
    return spans
