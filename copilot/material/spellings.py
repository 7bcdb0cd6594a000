"""How people write amounts and dates. Each function reads one cell, and says what it leaves open."""

from __future__ import annotations

import re
import unicodedata
from datetime import date, datetime, timedelta, timezone
from typing import NamedTuple

# Starts a cell that a spreadsheet held as a number: its point is a decimal point, whatever the file's language.
EXACT = "\ue000"

MISSING = frozenset(
    {"-", "--", "---", "–", "—", ".", "..", "...", "?", "na", "n/a", "n.a.", "n.a", "nan", "nat", "null", "none", "nil"}
    | {"inf", "-inf", "infinity", "-infinity"}
    | {"n/m", "nm", "\\n", "<na>", "#n/a", "#n/a n/a", "#na", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#name?"}
    | {"$-", "$ -", "€ -", "- €", "£-", "£ -"}
)
CURRENCY_CODES = re.findall(
    r"\w+",
    """USD EUR GBP GBp JPY CHF CAD AUD NZD CNY HKD SGD INR KRW TWD SEK NOK DKK PLN CZK HUF TRY ILS ZAR BRL MXN AED SAR
    THB IDR MYR RUB""",
)
CURRENCIES = {
    **{code: code for code in CURRENCY_CODES},
    **{"US$": "USD", "C$": "CAD", "CA$": "CAD", "A$": "AUD", "AU$": "AUD", "NZ$": "NZD", "HK$": "HKD", "S$": "SGD"},
    **{"R$": "BRL", "€": "EUR", "£": "GBP", "GBX": "GBp", "₹": "INR", "₩": "KRW", "₪": "ILS", "zł": "PLN"},
    **{"$": "$", "¥": "¥", "kr": "kr"},  # several currencies share each of these
}
SCALES = {"k": 3, "thousand": 3, "m": 6, "mm": 6, "mn": 6, "million": 6, "b": 9, "bn": 9, "billion": 9, "t": 12}
MONTH_NAMES = (
    "january januar janvier enero janv ene",
    "february februar fevrier febrero fevr",
    "march marz mars marzo mrz",
    "april avril abril avr abr",
    "may mai mayo",
    "june juni juin junio",
    "july juli juillet julio juil",
    "august aout agosto ago",
    "september septembre septiembre sept",
    "october oktober octobre octubre okt",
    "november novembre noviembre",
    "december dezember decembre diciembre dez dic",
)
MONTHS = {name: month for month, names in enumerate(MONTH_NAMES, 1) for name in (*names.split(), names[:3])}

CURRENCY = "|".join(map(re.escape, sorted(CURRENCIES, key=len, reverse=True)))
_PLAIN_SIGNS = str.maketrans("−–’", "--'")
_AMOUNT = re.compile(
    rf"(?P<before>[-+( ]*(?P<lead>{CURRENCY})?[-+( ]*)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?:[eE](?P<exponent>[-+]?\d{1,2}))?"
    rf" ?(?P<scale>(?i:{'|'.join(SCALES)}))?(?P<after>[ )]*(?:(?P<percent>%)|(?P<trail>{CURRENCY}))?[ )]*-?)"
)
# Thousands come in threes or, in India, in twos before the last three.
_WITH_MARK = {
    mark: re.compile(rf"(?:\d*|[1-9]\d{{0,2}}(?:(?:[{other}' ]\d{{3}})+|(?:,\d\d)+,\d{{3}}))(?:[{mark}]\d*)?")
    for mark, other in (".,", ",.")
}
_TIME = re.compile(
    r"(?:T|,? +)(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? ?(?i:([ap])\.?m\.?)?"
    r" ?(?:Z|UTC|GMT)?(?:([-+]\d\d):?(\d\d)?)?$"
)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +")
_DATE = re.compile(r"(\d{1,4}|[a-z]{3,10})([-/., ]+)(\d{1,2}|[a-z]{3,10})[-/., ]+(\d{4}|\d{1,2})\.?")
_DATE_IN_TEXT = re.compile(
    r"(?<![\d/.-])(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)"
    r"|[^\W\d_]{3,10}[-. ]+\d\d?(?:st|nd|rd|th)?[-, ]+\d{4}|\d\d?[-. ]+[^\W\d_]{3,10}[-., ]+\d{4})(?!\d)"
)


class Amount(NamedTuple):
    readings: dict[str, float]  # by decimal mark: "1,234" is 1234 under a point and 1.234 under a comma
    currency: str = ""
    percent: bool = False  # the readings are then fractions already
    scaled: bool = False


class Moment(NamedTuple):
    readings: dict[str, datetime]  # by what comes first, "day" or "month"
    short_year: bool = False
    dotted: bool = False  # with points, the day comes first unless the column shows otherwise


def is_missing(cell: str) -> bool:
    return " ".join(cell.lower().split()) in MISSING


def _plain(cell: str) -> str:
    """Without wide digits, narrow spaces and typographic signs. A raised footnote mark must not become a digit."""
    if not cell.isascii() and not re.search("[²³¹\u2070-\u2089]", cell):
        cell = unicodedata.normalize("NFKC", cell).translate(_PLAIN_SIGNS)
    return cell.lstrip(EXACT + "'")


def read_amount(cell: str) -> Amount | None:
    match = _AMOUNT.fullmatch(_plain(cell)) if len(cell) < 50 else None
    if not match:
        return None
    signs = match["before"] + match["after"]
    if signs.count("(") != signs.count(")") or signs.count("-") + signs.count("+") > 1:
        return None
    sign = "-" if "-" in signs or "(" in signs else ""
    power = int(match["exponent"] or 0) + SCALES.get((match["scale"] or "").lower(), 0) - 2 * bool(match["percent"])
    readings = {}
    for mark in _WITH_MARK:
        read_as = "." if cell.startswith(EXACT) else mark
        if _WITH_MARK[read_as].fullmatch(match["digits"]):
            whole, _, part = match["digits"].partition(read_as)
            # Shifted as text, since 12.3 / 100 is not the number that 0.123 is.
            readings[mark] = float(f"{sign}{''.join(filter(str.isdigit, whole)) or 0}.{part or 0}e{power}")
    currency = CURRENCIES.get(match["trail"] or match["lead"], "")
    return Amount(readings, currency, bool(match["percent"]), bool(match["scale"])) if readings else None


def read_moment(cell: str) -> Moment | None:
    if len(cell) > 60:
        return None
    cell = re.sub(r"^(\d{4})(\d\d)(\d\d);(\d\d)(\d\d)(\d\d)$", r"\1-\2-\3 \4:\5:\6", _plain(cell))
    if len(both := re.split(r"(?i) as of ", cell)) == 2:  # booked on the first day, with effect from the second
        booked, effective = map(read_moment, both)
        if not booked or not effective:
            return None
        shared = {order: day for order, day in effective.readings.items() if order in booked.readings}
        return effective._replace(readings=shared) if shared else None
    clock = _TIME.search(cell)
    day = unicodedata.normalize("NFKD", cell[: clock.start()] if clock else cell).lower()
    day = re.sub(r"[\u0300-\u036f]|(?<=\d)(?:st|nd|rd|th)\b|\b(?:of|de) ", "", _WEEKDAY.sub("", day))
    day = re.sub(r"^(\d\d?)([a-z]{3})(\d+)$", r"\1 \2 \3", re.sub("[年月]", "-", day).removesuffix("日"))
    match = _DATE.fullmatch(day)
    if not match:
        return None
    first, separator, second, third = match.groups()
    if first.isdigit() and len(first) == 4:
        orders = dict.fromkeys(("day", "month"), (first, second, third))
    elif first.isalpha():
        orders = dict.fromkeys(("day", "month"), (third, first, second))
    elif second.isalpha():
        orders = dict.fromkeys(("day", "month"), (third, second, first))
    else:
        orders = {"day": (third, second, first), "month": (third, first, second)}
    readings = {order: moment for order, parts in orders.items() if (moment := _moment(*parts, clock))}
    return Moment(readings, len(orders["day"][0]) == 2, separator.strip() == ".") if readings else None


def dates_in(text: str, order: str) -> list[date]:
    """The dates in a title. One that can be read in two ways is passed over, unless `order` settles it."""
    days = []
    for moment in filter(None, map(read_moment, _DATE_IN_TEXT.findall(text))):
        options = set(moment.readings.values())
        day = options.pop() if len(options) == 1 else moment.readings.get("day" if moment.dotted else order)
        days += [day.date()] if day else []
    return days


def _moment(year: str, month: str, day: str, clock: re.Match[str] | None) -> datetime | None:
    try:
        century = {2: 2000 if int(year) < 69 else 1900, 4: 0}[len(year)]
        moment = datetime(century + int(year), MONTHS.get(month) or int(month), int(day))
        if not clock:
            return moment
        hour, minute, second, fraction, half, zone_hours, zone_minutes = clock.groups("")
        hours = int(hour) % 12 + 12 * (half.lower() == "p") if half else int(hour)
        offset = timedelta(hours=int(zone_hours or 0), minutes=int(zone_hours[:1] + (zone_minutes or "0")))
        zone = timezone(offset) if zone_hours else None
        micro = int(fraction.ljust(6, "0")[:6])
        return moment.replace(hour=hours, minute=int(minute), second=int(second or 0), microsecond=micro, tzinfo=zone)
    except (ValueError, KeyError):
        return None
