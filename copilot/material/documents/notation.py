"""How documents write amounts, scales and periods."""

from __future__ import annotations

import re
from datetime import date
from typing import NamedTuple

CURRENCIES = {
    **{"US$": "USD", "HK$": "HKD", "NT$": "TWD", "NZ$": "NZD", "A$": "AUD", "C$": "CAD", "S$": "SGD", "R$": "BRL"},
    **{"$": "USD", "€": "EUR", "£": "GBP", "¥": "JPY", "₹": "INR", "₩": "KRW", "RMB": "CNY"},
    **{code: code for code in ("USD", "EUR", "GBP", "JPY", "CHF", "CAD", "AUD", "CNY", "HKD", "SEK", "NOK", "DKK")},
}
CURRENCY_WORDS = {
    **{"canadian dollars": "CAD", "australian dollars": "AUD", "hong kong dollars": "HKD", "dollars": "USD"},
    **{"euro": "EUR", "pounds sterling": "GBP", "yen": "JPY", "renminbi": "CNY", "swiss francs": "CHF"},
}
SCALES = {"thousand": 1e3, "million": 1e6, "billion": 1e9, "trillion": 1e12}
SHORT_SCALES = {"k": 1e3, "000": 1e3, "m": 1e6, "mm": 1e6, "mn": 1e6, "b": 1e9, "bn": 1e9}
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
LENGTHS = {  # of a period, in months
    r"(?:three|3)[ -]months?|(?:12|13|14|thirteen)[ -]weeks|quarter|\bQ[1-4]\b": 3,
    r"(?:six|6)[ -]months?|(?:26|27|twenty-six)[ -]weeks|half": 6,
    r"(?:nine|9)[ -]months?|(?:39|40|thirty-nine)[ -]weeks": 9,
    r"(?:twelve|12)[ -]months?|(?:52|53|fifty-two)[ -]weeks|\byears? end|fiscal|full[ -]year": 12,
}

SIGN = "|".join(rf"(?<![A-Za-z]){re.escape(sign)}" if sign[0].isalpha() else re.escape(sign) for sign in CURRENCIES)
DIGITS = r"\d{1,3}(?:[,'’]\d{3})+(?:\.\d+)?|\d+(?:\.\d+)?|\.\d+"
COMMA_DIGITS = r"\d{1,3}(?:\.\d{3})+,\d+|\d{1,3}(?:\.\d{3}){2,}|\d+,\d{1,2}"  # only a decimal comma explains these
SPACED_DIGITS = r"\d{1,3}(?: \d{3})+(?:[.,]\d+)?"
WORDS = "|".join(SCALES)
YEAR = re.compile(r"(?<![\d,.$])(?:19|20)\d\d(?!\d|[,.]\d{3})")
NIL = re.compile(rf"(?:{SIGN})? ?(?:[-–—−]+|nil) ?%?", re.IGNORECASE)
_CELL = re.compile(
    rf"(?P<before>(?:[-–−+( ]|{SIGN})*)(?P<digits>{DIGITS}|{COMMA_DIGITS}|{SPACED_DIGITS}) ?\)? ?"
    rf"(?P<after>%|x|bps|pts?|ppts?|(?<=\.\d )years|[€£]|(?i:{WORDS}|bn|mm|mn|[kmb]))? ?\)?(?: ?(?:\(\w\)|\*+|†))*"
)
_SCALE = re.compile(
    rf"\bin (?:(?:{SIGN}) ?)?({WORDS})s?\b(?! of (?!\S* ?(?:dollars|euros?|pounds|yen|shares|{SIGN})))"
    rf"|(?:^|\(|(?:{SIGN}) ?)({WORDS})s?\b(?= ?(?:$|[),]|of \S* ?(?:dollars|euro|shares)|except|(?:19|20)\d\d))"
    rf"|(?:{SIGN}|\bin) ?['’]?(000|mm|mn|bn|m|k)(?:s|['’]s)?\b|(?<![\d,])['’(](000)['’]?s?\b",
    re.IGNORECASE,
)
_MONTH = rf"(?P<month>{'|'.join(MONTHS)})[a-z]*\.?"
_DAYS = [
    re.compile(rf"\b(?P<day>\d\d?) {_MONTH}", re.IGNORECASE),
    re.compile(rf"\b{_MONTH} (?P<day>\d\d?)\b", re.IGNORECASE),
    re.compile(r"\b\d{4}-(?P<month>\d\d)-(?P<day>\d\d)\b"),
]


class Amount(NamedTuple):
    number: float  # as printed, with its sign
    currency: str = ""
    suffix: str = ""  # "%", "x", "million"


class Period(NamedTuple):
    year: int
    end: date | None = None
    months: int = 0  # 0 for a day's balance, or where the document does not say


def amount(cell: str, *, decimal_comma: bool = False) -> Amount | None:
    """What a table's cell holds, if that is one number. A dash is nought."""
    if NIL.fullmatch(cell):
        return Amount(0.0, currency_in(cell), "%" * cell.endswith("%"))
    if not (found := _CELL.fullmatch(cell)):
        return None
    digits = re.sub("['’ ]", "", found["digits"])
    if decimal_comma or re.fullmatch(COMMA_DIGITS, digits):
        digits = digits.translate(str.maketrans(",.", ".,"))
    try:
        number = float(digits.replace(",", ""))
    except ValueError:  # "1,234,567" in a table of decimal commas
        return None
    negative = re.search(r"[-–−(]", found["before"])
    return Amount(-number if negative else number, currency_in(cell), (found["after"] or "").lower().strip("€£"))


def is_amount(cell: str) -> bool:
    return bool(_CELL.fullmatch(cell) or NIL.fullmatch(cell))


def is_year(cell: str) -> bool:
    """Also with the mark of a footnote."""
    return bool(re.fullmatch(r"(?:19|20)\d\d(?: ?\(\w\)| \d|\*+)*", cell))


def currency_in(text: str) -> str:
    named = next((code for words, code in CURRENCY_WORDS.items() if re.search(rf"(?i)\b{words}s?\b", text)), "")
    signs = [CURRENCIES[sign] for sign in re.findall(rf"({SIGN})(?![A-Z])", text)]
    return named or next(iter(signs), "")


def scale_of(word: str) -> float:
    return SCALES.get(word.lower()) or SHORT_SCALES.get(word.lower(), 1.0)


def scale_note(text: str) -> str:
    """The words that state a scale, with their exceptions: the bracket that they stand in, or their clause."""
    if not (found := _SCALE.search(text)):
        return ""
    bracket = text.rfind("(", max(found.start() - 60, 0), found.start() + 1)
    inside = bracket >= 0 and ")" not in text[bracket : found.start()]
    start = bracket + 1 if inside else 0 if found.start() < 25 else found.start()
    end = re.compile(r"[):]|\.(?: [A-Z]|$)|$").search(text, found.end())
    return text[start : end.start() if end else None][:160].strip()


def scales_in(note: str) -> list[tuple[int, float]]:
    """Each scale that a note names, with its place."""
    return [(found.start(), scale_of(next(filter(None, found.groups())))) for found in _SCALE.finditer(note)]


def period_in(text: str) -> Period | None:
    """None where the text names no year, or several, as the header of a change does."""
    years = set(YEAR.findall(text)) or {f"20{short}" for short in re.findall(r"\bFY ?['’]?(\d\d)\b", text)}
    if len(years) != 1:
        return None
    year = int(years.pop())
    months = next((length for words, length in LENGTHS.items() if re.search(words, text, re.IGNORECASE)), 0)
    if found := next(filter(None, (pattern.search(text) for pattern in _DAYS)), None):
        month = int(found["month"]) if found["month"].isdigit() else MONTHS.index(found["month"].lower()) + 1
        try:
            return Period(year, date(year, month, int(found["day"])), months)
        except ValueError:
            pass
    return Period(year, None, months)
