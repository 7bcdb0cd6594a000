"""Which pin serves a need, and the call that it then stands for."""

from datetime import date, timedelta
from typing import Any

from copilot.evidence.findings import Entity
from copilot.evidence.tables import Table
from copilot.market.assets import asset_named, kind_of
from copilot.market.measures import datasets
from copilot.market.periods import DAYS, When
from copilot.worksheet.evaluate import Scope
from copilot.worksheet.faults import Missing
from copilot.worksheet.feed import EARLIER, END, PRICES, START, SYMBOL, WHO, Feed, Need, Pin
from copilot.worksheet.lint import pins_of

FIRST_DAY = date(1960, 1, 1)  # whole histories are fetched, since a later line may look back by any amount
LOOKBACK = timedelta(days=372)


async def route(scope: Scope, need: Need) -> Pin | None:
    """The worksheet's own pin for the need, or else whatever the feed decides. Raises Missing."""
    if pin := _pinned(scope, need):
        return pin
    if any(pin.what == need.what for pin in pins_of(scope.work.sheet)):
        if need.on_file:
            return None
        asked = ", ".join(filter(None, [need.who, need.when]))
        raise Missing(f"No pin of “{need.what}” serves {asked}. Remove its pins to have a model look again.")

    async def ask() -> tuple[Need, Pin | Missing | None]:
        try:
            if pin := await scope.feed.route(need):
                scope.work.pins.append(pin)
        except Missing as error:
            return need, error
        return need, pin

    # One decision serves all companies and periods that it can. A tool on file is confirmed for each line.
    key = ("route", need.what, need.alike, need.on_file and (need.on_file, scope.line.number))
    first, found = await scope.once(key, ask)
    if found is not None and first != need:
        if pin := _pinned(scope, need):
            return pin
        _, found = await scope.once((*key, need), ask)
    if isinstance(found, Missing):
        raise found
    decided: Pin | None = found
    return decided


def _pinned(scope: Scope, need: Need) -> Pin | None:
    pins = [pin for pin in scope.work.pins if pin.what == need.what and pin.when in ("", need.when, need.alike)]
    pins.sort(key=lambda pin: pin.when != need.when)
    own = [pin for pin in pins if pin.who == need.who and (need.who or not for_anyone(pin))]
    shared = [pin for pin in pins if need.who and not need.alone and for_anyone(pin)]
    return next(iter(own + shared), None)


def for_anyone(pin: Pin) -> bool:
    return not pin.who and pin.has(SYMBOL, WHO, PRICES)


async def subject_of(feed: Feed, pin: Pin, need: Need) -> Entity:
    """Only a ticker is looked up: other words, such as a sector's name, may look like some company's."""
    looked_up = need.who and not need.entity and pin.has(SYMBOL, PRICES)
    return await feed.resolve(need.who) if looked_up else as_named(need)


def as_named(need: Need) -> Entity:
    return need.entity or asset_named(need.who) or Entity(symbol=need.who, name=need.who)


def spelled(entity: Entity) -> str:
    """As vendors write a name among their choices."""
    return entity.name.lower().replace(" ", "_") if kind_of(entity.symbol) == "country" else entity.name


def filled(part: Any, entity: Entity) -> Any:
    return entity.symbol if part == SYMBOL else spelled(entity) if part == WHO else part


async def fetch(feed: Feed, pin: Pin, entity: Entity, whens: tuple[When, ...], **choice: Any) -> Table:
    """Raises ToolError."""
    days = _days(whens, feed.today, exact=pin.has(START))
    arguments = {}
    for name, part in pin.arguments.items():
        if part == PRICES:
            prices = datasets()["prices"].of(kind_of(entity.symbol)) or datasets()["prices"]
            arguments[name] = (
                await feed.fetch(prices.tool, {"symbol": entity.symbol, "start_date": str(FIRST_DAY)})
            ).id
        elif part not in (START, END, EARLIER):
            arguments[name] = filled(part, entity)
        elif days[part]:
            arguments[name] = str(days[part])
    return await feed.fetch(pin.tool, arguments, **(choice or {"provider": pin.provider}))


def _days(whens: tuple[When, ...], today: date, *, exact: bool) -> dict[str, date | None]:
    if whens[0].latest:
        return dict.fromkeys((START, END, EARLIER))
    starts = [
        when.start.first if when.start else today - timedelta(days=_length(when)) if when.recent else None
        for when in whens
    ]
    start = min(day for day in starts if day) if all(starts) else None
    end = max(when.end.last for when in whens if when.end) if all(when.end for when in whens) else None
    if not exact and end and end > today and (start or today) <= today:
        end = None  # a period that is still running
    return {START: start, END: end, EARLIER: start - LOOKBACK if start else FIRST_DAY}


def _length(when: When) -> float:
    count, grain = when.recent or (0, "day")
    return min(count * DAYS[grain], 100 * DAYS["year"])
