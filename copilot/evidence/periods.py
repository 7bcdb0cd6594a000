"""Reading the time that a question is about."""

import calendar
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from typing import Literal

from dateutil.relativedelta import relativedelta

from copilot.evidence.vocabulary import NUMERALS

Grain = Literal["day", "week", "month", "quarter", "year"]
DAYS: dict[str, float] = {"day": 1, "week": 7, "month": 30.44, "quarter": 91.31, "year": 365.25}
MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
ORDINALS = ["first", "second", "third", "fourth"]
COUNTS = {word: int(digits) for digits, word in NUMERALS.items()} | {"few": 3, "several": 4, "couple of": 2}
# Each as so many of a grain.
OTHER_GRAINS = {
    "session": (1, "day"),
    "wk": (1, "week"),
    "qtr": (1, "quarter"),
    "yr": (1, "year"),
    "decade": (10, "year"),
}

_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19|20|21)\d\d)"
_FULL_YEAR = r"['’]?(?P<year>(?:19|20|21)\d\d|(?<=['’])\d\d)"
_UP_TO = r"(?: ?[-–] ?| to | through | and )"
_FISCAL = r"(?:(?P<fiscal>fye?|ye|fiscal(?: year)?|financial year)|(?P<calendar>cy|calendar(?: year)?))[\s-]?"
_SHORT_YEAR = r"(?:(?<=fy)|(?<=fy )|(?<=ye)|(?<=cy)|(?<=q\d )|(?<=\d[qh])|(?<=['’]))\d\d(?!-[kq]\b)"
_ANY_YEAR = rf"(?:{_FISCAL})?['’]?(?P<year>(?:19|20|21)\d\d|{_SHORT_YEAR})"
_QUARTER = (
    r"(?:q(?P<q>[1-4])|(?P<q2>[1-4])q|(?P<nth>first|second|third|fourth|1st|2nd|3rd|4th)[\s-](?:fiscal )?quarter)"
)
COUNT = rf"(?P<count>\d{{1,3}}|{'|'.join(COUNTS)})"
_GRAIN = rf"(?:(?:fiscal|full|calendar|trading|reported)[\s-])?(?P<grain>{'|'.join([*DAYS, *OTHER_GRAINS])})"


@dataclass(frozen=True)
class Point:
    """A day, month, quarter or year that the text names."""

    grain: Grain
    start: date
    end: date
    text: str = field(default="", compare=False)
    calendar: bool = False  # a quarter or year said to be the calendar's, not the company's
    opening: bool = False  # "the start of …"
    relative: bool = False  # "yesterday": the newest data may stand in, if it is called stale

    @property
    def year(self) -> int:
        return self.end.year

    @property
    def quarter(self) -> int | None:
        return (self.end.month + 2) // 3 if self.grain == "quarter" else None


@dataclass(frozen=True)
class When:
    points: tuple[Point, ...] = ()
    span: bool = False  # everything from the first point to the last, or to today where there is one
    count: int | None = None  # "the last three …"
    grain: Grain | None = None  # "… years"; None counts rows
    ago: bool = False  # "three years ago": only the first of them
    quarterly: bool = False
    trailing: bool = False
    last_year: bool = False  # "last year": of prices the calendar's, of statements the newest
    latest: bool = field(default=False, compare=False)

    @property
    def historical(self) -> bool:
        return bool(self.count) or any(not point.relative for point in self.points)

    def window(self, last_day: date) -> tuple[date, date] | None:
        """The days covered, counting back from `last_day` where no date is named."""
        if self.points:
            open_ended = self.span and len(self.points) == 1
            return self.points[0].start, last_day if open_ended else self.points[-1].end
        if self.count and self.grain:
            return _before(last_day, self.count, self.grain), last_day
        return None

    def fixed(self, today: date, *, daily: bool) -> "When":
        """As dates, where the meaning depends on whether the data is daily or by fiscal period."""
        if self.last_year and daily:
            return When((_named(months(today.year - 1, 1, 12, "year")),))
        if self.ago and self.count and self.grain and not self.points:
            day = _before(today, self.count, self.grain)
            if daily:
                return When((Point("day", day, day, str(day)),))
            if self.grain == "year":
                return replace(self, points=(_named(months(day.year, 1, 12, "year")),), count=None, ago=False)
            return When((_quarter_of(day, calendar=True),), quarterly=True)
        if not daily and self.is_half_year:
            ends = (self.points[0].start, self.points[0].end)
            return When(tuple(map(_quarter_of, ends)), span=True, quarterly=True)
        return self

    @property
    def is_half_year(self) -> bool:
        return len(self.points) == 1 and self.points[0].end.month - self.points[0].start.month == 5

    def __str__(self) -> str:
        names = [point.text for point in self.points]
        if self.span and names:
            return f"from {names[0]} to {names[-1]}" if len(names) > 1 else f"since {names[0]}"
        if self.count:
            length = f"{self.count} {self.grain or 'row'}{'s' * (self.count > 1)}"
            return f"{length} ago" if self.ago else f"the last {length}"
        unnamed = "trailing twelve months" if self.trailing else "latest quarter" if self.quarterly else ""
        return " and ".join(names) or unnamed


def months(year: int, first: int, last: int, grain: Grain) -> Point:
    return Point(grain, date(year, first, 1), date(year, last, calendar.monthrange(year, last)[1]))


def _named(year: Point) -> Point:
    return replace(year, text=str(year.year))


def _quarter_of(day: date, *, calendar: bool = False) -> Point:
    number = (day.month + 2) // 3
    quarter = months(day.year, 3 * number - 2, 3 * number, "quarter")
    return replace(quarter, text=f"Q{number} {day.year}", calendar=calendar)


def _before(day: date, count: int, grain: Grain) -> date:
    if grain in ("day", "week"):
        return day - timedelta(count * DAYS[grain])
    return day - relativedelta(months=min(count * round(DAYS[grain] / DAYS["month"]), 2400))


def _year(found: re.Match[str], today: date) -> int:
    year = int(found.groupdict().get("year") or today.year)
    return year if year >= 100 else year + (2000 if year <= today.year % 100 + 20 else 1900)


def _month(found: re.Match[str]) -> int:
    return int(found["month"]) if found["month"].isdigit() else MONTHS.index(found["month"][:3].lower()) + 1


def _a_day(found: re.Match[str], today: date) -> Point:
    month, number = _month(found), int(found["day"])
    day = date(_year(found, today), *((number, month) if month > 12 else (month, number)))
    if not found["year"] and day > today:
        day = day.replace(year=day.year - 1)
    return Point("day", day, day)


def _a_month(found: re.Match[str], today: date) -> Point:
    return months(_year(found, today), _month(found), _month(found), "month")


def _a_quarter(found: re.Match[str], today: date) -> Point:
    nth = (found["nth"] or "").lower()
    number = ORDINALS.index(nth) + 1 if nth in ORDINALS else int(found["q"] or found["q2"] or nth[0])
    return months(_year(found, today), 3 * number - 2, 3 * number, "quarter")


def _a_half(found: re.Match[str], today: date) -> Point:
    first = 1 if found["half"].lower() in ("h1", "1h", "first half") else 7
    return months(_year(found, today), first, first + 5, "month")


def _a_year(found: re.Match[str], today: date) -> Point:
    return months(_year(found, today), 1, 12, "year")


def _yesterday(found: re.Match[str], today: date) -> Point:
    return Point("day", today - timedelta(1), today - timedelta(1), relative=True)


def _ahead(found: re.Match[str], today: date) -> Point:
    day = today + timedelta(round(DAYS[(found["grain"] or "day").lower()]))
    return months(day.year, 1, 12, "year") if (found["grain"] or "").lower() == "year" else Point("day", day, day)


def _around_today(found: re.Match[str], today: date) -> Point:
    """This or the last week, month or year of the calendar."""
    grain, back = (
        {"y": "year", "m": "month"}.get(found["grain"][0].lower(), "week"),
        bool(found.groupdict().get("last")),
    )
    if grain == "year":
        return months(today.year, 1, 12, "year")
    if grain == "month":
        day = today.replace(day=1) - timedelta(back)
        return months(day.year, day.month, day.month, "month")
    monday = today - timedelta(today.weekday() + 7 * back)
    return Point("week", monday, monday + timedelta(6))


def _a_weekday(found: re.Match[str], today: date) -> Point:
    day = today - timedelta((today.weekday() - WEEKDAYS.index(found["name"].lower()) - 1) % 7 + 1)
    return Point("day", day, day, relative=True)


# Most specific first: each takes its text away from those that follow.
POINTS: list[tuple[str, Callable[[re.Match[str], date], Point]]] = [
    (rf"{_YEAR}[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)", _a_day),
    (rf"(?P<month>\d\d?)/(?P<day>\d\d?)/{_YEAR}", _a_day),
    (r"(?P<month>\d\d?)/(?P<day>\d\d?)/(?P<year>\d\d)", _a_day),
    (rf"(?P<day>\d\d?)\.(?P<month>\d\d?)\.{_YEAR}", _a_day),
    (rf"{_YEAR}(?P<month>0\d|1[0-2])(?P<day>[0-3]\d)", _a_day),
    (rf"{_DAY}-?{_MONTH}-?(?P<year>(?:19|20)?\d\d)", _a_day),
    (rf"{_DAY}(?: of)? {_MONTH}(?:,? {_FULL_YEAR})?", _a_day),
    (rf"{_MONTH}[ -](?:the )?{_DAY}(?:(?:,? |,|-| of ){_FULL_YEAR})?", _a_day),
    (rf"{_MONTH}(?:,| of)?[ -]{_FULL_YEAR}", _a_month),
    (rf"{_YEAR}-(?P<month>0\d|1[0-2])", _a_month),
    (rf"(?:(?<=\bin )|(?<=\bof )|(?<=since )|(?<=during ))(?!(?-i:[A-Z]{{3}}\b)){_MONTH}", _a_month),
    (rf"{_MONTH}(?={_UP_TO}·)", _a_month),
    (rf"{_QUARTER}(?:,? |[-/]| of (?:its )?)?{_ANY_YEAR}", _a_quarter),
    (rf"{_ANY_YEAR}[\s-]?{_QUARTER}", _a_quarter),
    (rf"{_QUARTER}", _a_quarter),
    (rf"(?P<half>h[12]|[12]h|first half|second half)(?: of)? ?{_ANY_YEAR}", _a_half),
    (rf"{_ANY_YEAR}(?:(?<=[1-9])s)?(?![,.]\d| shares)", _a_year),
    (r"(?<=··[-–])(?P<year>\d\d)(?![-/.]\d)", _a_year),
    (r"yesterday", _yesterday),
    (r"tomorrow|next (?:fiscal )?(?P<grain>week|month|quarter|year)", _ahead),
    (r"(?:this|(?<!the )(?P<last>last)(?! year)) (?P<grain>year|month|week)", _around_today),
    (r"(?P<grain>year|month|week|y|m)(?:[\s-]to[\s-]date|td)", _around_today),
    (rf"(?:last |on )(?P<name>{'|'.join(WEEKDAYS)})", _a_weekday),
]
FLAGS = {
    "trailing": r"ttm|ltm|trailing(?:[\s-](?:twelve|12)[\s-]months?)?",
    "quarterly": r"(?:(?:last|latest) )?(?:quarter(?:ly|s)?|qtr|mrq)",
    "latest": r"most recent(?:ly)?|latest|newest|recent(?:ly)?|current(?:ly)?|today|(?:right )?now|last|present",
}
LOOKBACKS = [
    rf"(?:last|past|previous|prior|trailing|latest|most recent) {COUNT}[\s-]{_GRAIN}s?",
    rf"(?:last|past|previous|prior) (?!(?:\w+ )?(?:quarter|day|session)){_GRAIN}",
    rf"(?:an?|{COUNT}) {_GRAIN}s? (?P<ago>ago)",
    rf"{COUNT}[\s-]{_GRAIN}s?",
    rf"(?:last|latest|most recent|newest) {COUNT}(?!-?[kq]\b|-\w)",
    rf"{COUNT} (?:latest|most recent|newest)",
]


def blank(text: str, start: int, end: int) -> str:
    """Takes words out of a text and leaves the others where they were."""
    return text[:start] + "·" * (end - start) + text[end:]


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w$.])(?:{pattern})(?!\w)", re.IGNORECASE)


def count_of(text: str) -> int:
    return int(text) if text.isdigit() else COUNTS[text.lower()]


def read_when(text: str, today: date) -> tuple[When, str]:
    """The time that the text is about, and the text with those words blanked."""
    rest, placed = text, []
    for pattern, build in POINTS:
        for found in _words(pattern).finditer(rest):
            try:
                point = build(found, today)
            except ValueError:
                raise ValueError(f"“{found[0]}” is not a date") from None
            opening = bool(re.search(r"\b(start|beginning) of $", text[: found.start()], re.IGNORECASE))
            named = bool(found.groupdict().get("calendar"))
            placed.append((*found.span(), replace(point, text=found[0], calendar=named, opening=opening), found))
            rest = blank(rest, *found.span())
    placed.sort(key=lambda entry: entry[0])
    dated = [point.year for _, _, point, found in placed if found.groupdict().get("year")]
    points = [_with_year(point, found, dated, today) for _, _, point, found in placed]
    if len(points) == 2 and points[1].grain == "year" and not placed[0][3].groupdict().get("year") and dated:
        del points[1], placed[1]  # in "March 3rd in 2024" or "2024's Q3" the year only completes the other
    when = When(tuple(sorted(set(points), key=lambda point: point.end)), span=_is_span(text, placed))
    when, rest = _read_lookback(when, rest)
    flags = {}
    for name, pattern in FLAGS.items():
        rest, hits = _words(pattern).subn(lambda found: "·" * len(found[0]), rest)
        flags[name] = hits > 0
    quarterly = flags["quarterly"] or when.grain == "quarter" or any(p.grain == "quarter" for p in when.points)
    trailing = flags["trailing"] or (when.count, when.grain) == (12, "month")
    last_year = not when.points and bool(re.search(r"(?i)\b(?<!the )(?<!since )last year\b", text))
    return replace(when, quarterly=quarterly, trailing=trailing, last_year=last_year, latest=flags["latest"]), rest


def _with_year(point: Point, found: re.Match[str], years: list[int], today: date) -> Point:
    """In "from March to June 2024" March takes June's year. With no year at all, the latest March is meant."""
    parts = found.groupdict()
    if parts.get("year") or not (parts.get("month") or point.grain == "quarter"):
        return point
    year = years[-1] if years else point.year - (point.start > today)
    if point.grain != "day":
        moved = months(year, point.start.month, point.end.month, point.grain)
        return replace(point, start=moved.start, end=moved.end)
    day = point.end if (point.end.month, point.end.day) == (2, 29) else point.end.replace(year=year)
    return replace(point, start=day, end=day)


def _is_span(text: str, placed: list[tuple[int, int, Point, re.Match[str]]]) -> bool:
    if not placed:
        return False
    before = text[: placed[0][0]].lower()
    if len(placed) == 1:
        return bool(re.search(r"\bsince\b[\w\s]{0,20}$", before))
    between = text[placed[0][1] : placed[1][0]].lower()
    return "between" in before.split() or bool(re.search(r"^\s*[-–—]\s*$|\b(to|through|thru|until|till)\b", between))


def _read_lookback(when: When, rest: str) -> tuple[When, str]:
    for pattern in LOOKBACKS:
        if found := _words(pattern).search(rest):
            parts = found.groupdict()
            count, grain = count_of(parts.get("count") or "1"), (parts.get("grain") or "").lower()
            times, grain = OTHER_GRAINS.get(grain, (1, grain))
            when = replace(when, count=count * times, grain=grain or None, ago=bool(parts.get("ago")))  # type: ignore[arg-type]
            return when, blank(rest, *found.span())
    return when, rest
