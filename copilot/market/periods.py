"""Periods as a worksheet writes them, and as rows are keyed by them."""

import calendar
import re
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Literal

# How long each row of a value lasts. "ttm" rows are keyed by the last of their four quarters; "" has no time.
Grain = Literal["", "day", "week", "month", "quarter", "ttm", "year"]

PER_YEAR: dict[Grain, int] = {"week": 52, "month": 12, "quarter": 4, "ttm": 4, "year": 1}
DAYS: dict[Grain, float] = {"day": 1, "week": 7, "month": 30.44, "quarter": 91.25, "ttm": 365, "year": 365}
SLACK = timedelta(days=10)  # a year of 52 or 53 weeks may end this far into the next month
SPELLINGS = (
    '"2021", "2021-Q3", "2021-H1", "2021-09", "2021-09-14", "CY2021", "ttm", "2021-Q3 ttm", "ytd", "all", '
    '"last 5 years", or a range such as "2018..2021", "2018.." and "..2021-09-14"'
)

_POINT = re.compile(
    r"(?P<basis>cy|fy)? ?(?P<year>(?:19|20|21)\d\d)"
    r"(?:[- ]?q(?P<quarter>[1-4])|[- ]?h(?P<half>[12])|-(?P<month>\d\d?)(?:-(?P<day>\d\d?))?)?"
)
_RECENT = re.compile(r"last (?:(\d{1,5}) )?(day|week|month|quarter|year)s?")


@dataclass(frozen=True)
class Point:
    """A year, quarter, month or day. With statements, a year or quarter is the company's fiscal one."""

    grain: Grain
    number: int
    calendar: bool = False

    @property
    def first(self) -> date:
        return last_day(self.grain, self.number - 1) + timedelta(days=1)

    @property
    def last(self) -> date:
        return last_day(self.grain, self.number)

    def __str__(self) -> str:
        return "calendar " * self.calendar + name_of(self.grain, self.number)


@dataclass(frozen=True)
class When:
    start: Point | None = None
    end: Point | None = None
    several: bool = False  # a range, even where it holds one row
    trailing: bool = False
    recent: tuple[int, Grain] | None = None  # so many periods back from the newest row

    @property
    def latest(self) -> bool:
        return not (self.start or self.end or self.several)

    @property
    def points(self) -> list[Point]:
        return [point for point in (self.start, self.end) if point]

    def __str__(self) -> str:
        if self.recent:
            return f"the last {self.recent[0]} {self.recent[1]}s"
        if self.start and self.end:
            return str(self.start) if self.start == self.end else f"{self.start} to {self.end}"
        if self.points:
            return f"{self.start} or later" if self.start else f"{self.end} or earlier"
        return "any period" if self.several else "the latest period"


def read_when(text: str, today: date, *, before: str = "", after: str = "") -> When:
    """Raises ValueError, with the spellings that exist."""
    words = " ".join(text.lower().split())
    when = replace(_read(words.replace("ttm", "").strip(), today), trailing="ttm" in words)
    if when.recent and (before or after):
        raise ValueError(f'{text!r} counts back from the newest row. With before or after, write a range: "2018.."')
    if before:
        first = _points(before.lower())[0]
        ends = filter(None, [replace(first, number=first.number - 1), when.end])
        when = replace(when, end=min(ends, key=lambda point: point.last), several=True)
    if after:
        last = _points(after.lower())[1]
        starts = filter(None, [replace(last, number=last.number + 1), when.start])
        when = replace(when, start=max(starts, key=lambda point: point.first), several=True)
    if when.start and when.end and when.start.first > when.end.last:
        limits = [f"in {text}"] * bool(words) + [f"before {before}"] * bool(before) + [f"after {after}"] * bool(after)
        raise ValueError(
            f"no period is {' and '.join(limits)}" if before or after else f"the period {when} ends before it begins"
        )
    return when


def _read(words: str, today: date) -> When:
    if words in ("", "latest", "today", "now"):
        return When()
    if words == "all":
        return When(several=True)
    if words == "ytd":
        return When(Point("month", number_of("month", today.replace(month=1, day=1))), several=True)
    if recent := _RECENT.fullmatch(words):
        return When(several=True, recent=(max(int(recent[1] or 1), 1), recent[2]))  # type: ignore[arg-type]
    if ".." in words:
        start, _, end = (part.strip() for part in words.partition(".."))
        return When(_points(start)[0] if start else None, _points(end)[1] if end else None, several=True)
    first, last = _points(words)
    return When(first, last, several=first != last)


def _points(words: str) -> tuple[Point, Point]:
    """The first and the last point of a period. They differ only for half a year."""
    found = _POINT.fullmatch(re.sub(r"^([qh][1-4])[- ](.+)", r"\2-\1", words.strip()))
    if not found:
        raise ValueError(f"{words[:40]!r} is no period. Write {SPELLINGS}")
    year, basis = int(found["year"]), found["basis"] == "cy"
    if found["half"]:
        first = year * 4 + 2 * (int(found["half"]) - 1)
        return Point("quarter", first, basis), Point("quarter", first + 1, basis)
    if found["quarter"]:
        point = Point("quarter", year * 4 + int(found["quarter"]) - 1, basis)
    elif found["month"]:
        try:
            day = date(year, int(found["month"]), int(found["day"] or 1))
        except ValueError:
            raise ValueError(f"the calendar has no {words}") from None
        point = Point("day", day.toordinal()) if found["day"] else Point("month", number_of("month", day))
    else:
        point = Point("year", year, basis)
    return point, point


def number_of(grain: Grain, day: date) -> int:
    """The calendar period that holds the day. Periods of one grain are numbered in a row."""
    if grain in ("day", "week"):
        return day.toordinal() if grain == "day" else (day.toordinal() - 1) // 7
    return day.year * PER_YEAR[grain] + (day.month - 1) * PER_YEAR[grain] // 12


def last_day(grain: Grain, number: int) -> date:
    if grain in ("day", "week"):
        return date.fromordinal(number if grain == "day" else number * 7 + 7)
    year, part = divmod(number, PER_YEAR[grain])
    month = (part + 1) * 12 // PER_YEAR[grain]
    return date(year, month, calendar.monthrange(year, month)[1])


def fiscal_number(grain: Grain, ended: date, year_ends: int) -> int:
    """For a vendor that gives only dates. A fiscal year goes by the calendar year in which it ends."""
    ended -= SLACK
    months = ended.year * 12 + ended.month - 1 + (12 - year_ends)
    return months // 12 if grain == "year" else months // 3


def name_of(grain: Grain, number: int, *, fiscal: bool = False) -> str:
    prefix = "FY" if fiscal else ""
    if grain == "year":
        return f"{prefix}{number}"
    if grain in ("quarter", "ttm"):
        return f"Q{number % 4 + 1} {prefix}{number // 4}"
    if grain == "month":
        return f"{calendar.month_name[number % 12 + 1]} {number // 12}"
    return ("the week to " if grain == "week" else "") + last_day(grain, number).isoformat()


def spelling_of(grain: Grain, number: int) -> str:
    """As a worksheet would write it."""
    if grain in ("quarter", "ttm"):
        return f"{number // 4}-Q{number % 4 + 1}" + " ttm" * (grain == "ttm")
    return str(number) if grain == "year" else last_day(grain, number).isoformat()[: 7 if grain == "month" else 10]
