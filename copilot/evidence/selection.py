"""Which observations of a timeline a question means. Dates decide, never the vendor's order or limit."""

from dataclasses import dataclass, field
from datetime import date, timedelta

from copilot.evidence.findings import Finding
from copilot.evidence.periods import Point, When
from copilot.evidence.timeline import SLACK, Observation, Timeline

HOLIDAY = timedelta(days=6)  # the longest that a market is closed


@dataclass
class Selection:
    """What one look at a timeline gave."""

    findings: list[Finding] = field(default_factory=list)  # the first is the one to rank companies by
    missing: list[str] = field(default_factory=list)  # periods asked for that the data lacks
    notes: list[str] = field(default_factory=list)


def day(observation: Observation) -> date:
    assert observation.day is not None
    return observation.day


def at(line: Timeline, point: Point, today: date, into: Selection) -> Observation | None:
    found = _period_at(line, point) if line.dataset.shape == "statement" else _day_at(line, point, today)
    if found is None:
        into.missing.append(point.text)
        return line.observations[-1] if point.relative else None
    if line.dataset.shape == "series" and point.grain == "day" and found.day != point.end and not point.relative:
        into.notes.append(f"There is no row for {point.text}, so the last trading day before it is used.")
    return found


def _period_at(line: Timeline, point: Point) -> Observation | None:
    for observation in reversed(line.observations):
        if point.grain in ("day", "month") or point.calendar:
            if abs(day(observation) - point.end) <= SLACK:
                return observation
        elif line.fiscal(day(observation)) == (point.year - point.opening, point.quarter):
            return observation
    return None


def _day_at(line: Timeline, point: Point, today: date) -> Observation | None:
    if point.start > today:
        return None
    if point.opening:
        first = next((o for o in line.observations if day(o) >= point.start), None)
        return first if first and day(first) - point.start <= HOLIDAY else None
    end = min(point.end, today)
    found = line.until(end)
    if found is None or line.dataset.shape == "events":
        return found if found and day(found) >= point.start else None
    return found if end - day(found) <= HOLIDAY else None


def within(line: Timeline, when: When, today: date, into: Selection) -> list[Observation]:
    """Every observation of a span, or of the last so many periods; of all time where `when` names none."""
    rows, statement = line.observations, line.dataset.shape == "statement"
    if when.count and not when.points and (statement or when.grain in (None, "day")):
        wanted = periods_in(line, when)
        if len(rows) < wanted:
            into.missing.append(f"all of {when}: the data has only {len(rows)}")
        return rows[-wanted:]
    window = when.window(today if when.points else day(rows[-1]))
    if window is None:
        return rows
    start, end = window
    if statement and when.points[0].grain in ("year", "quarter") and not when.points[0].calendar:
        return _fiscal_span(line, when, into)
    inside = [o for o in rows if start <= day(o) <= end]
    if not inside:
        into.missing.append(str(when))
    elif line.dataset.shape == "series" and max(day(inside[0]) - start, min(end, today) - day(inside[-1])) > HOLIDAY:
        into.missing.append(f"all of {when}")
    return inside


def periods_in(line: Timeline, when: When) -> int:
    count = when.count or 1
    if line.dataset.shape != "statement":
        return count
    months = count * {"year": 12, "quarter": 3, "month": 1}.get(when.grain or "", 3 if line.quarterly else 12)
    return max(1, months // (3 if line.quarterly else 12))


def _fiscal_span(line: Timeline, when: When, into: Selection) -> list[Observation]:
    first, last = when.points[0], when.points[-1]
    open_ended = when.span and len(when.points) == 1
    low, high = (first.year, first.quarter or 1), (9999 if open_ended else last.year, last.quarter or 4)
    placed = [(line.fiscal(day(o)), o) for o in line.observations]
    inside = {(year, quarter): o for (year, quarter), o in placed if low <= (year, quarter or 1) <= high}
    for point in dict.fromkeys([first, last]):
        whole_year = [1, 2, 3, 4] if line.quarterly and point.quarter is None else [point.quarter]
        if absent := [quarter for quarter in whole_year if (point.year, quarter) not in inside]:
            into.missing.append(point.text if absent == whole_year else f"all of {point.text}")
    return list(inside.values())


def latest(line: Timeline, today: date, into: Selection) -> Observation:
    newest, limit = line.observations[-1], line.dataset.stale
    if newest.day and limit and (today - newest.day).days > limit:
        into.notes.append(f"{stale_subject(line)} is stale: it ends on {newest.day}.")
    return newest


def stale_subject(line: Timeline) -> str:
    owner = line.entity.name or line.entity.symbol
    data = f"The {line.measure.label.removeprefix('previous ')} data" if line.dataset.shape == "events" else "The data"
    return f"{data} on {owner}" if owner else data
