"""Code's reading of a question about the user's own table. Where a word would change the query and is not understood,
there is no reading, and a model writes the SQL."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date

from copilot.agents import wording
from copilot.agents.need import entity_pattern
from copilot.evidence.extract import described
from copilot.evidence.findings import Entity
from copilot.evidence.periods import COUNT, When, blank, count_of, read_when
from copilot.evidence.tables import Table
from copilot.evidence.vocabulary import mentions

LONGEST_VALUE = 6  # words
OWN = re.compile(r"(?i)\b(my|our|i|we|portfolio|holdings?|positions?|watchlist|spreadsheet|file|table)\b")
PHRASES = {
    "avg": r"average|mean|avg",
    "median": r"median",
    "sum": r"in total|total|sum|altogether|combined",
    "count": r"how many|number of|count",
    "when": r"when|(?:on )?(?:what|which) (?:date|day)",
    "highest": r"highest|largest|biggest|greatest|most|top|maximum|max",
    "lowest": r"lowest|smallest|least|fewest|minimum|min|bottom",
}
COMPARISONS = {
    ">=": "at least",
    "<=": "at most",
    ">": "above|over|more than|greater than|exceeding",
    "<": "below|under|less than|fewer than",
}
HOLDING = r"holdings?|positions?|stocks?|compan(?:y|ies)|tickers?|names?"
# Fillers elsewhere, these would change a query.
DECISIVE = re.compile(
    r"(?i)\b(not|no|n't|except|excluding|without|other|but|or|than|before|after|between|first|last|latest|percent\w*|"
    r"share of|ratio|per|times|best|worst|distinct|unique|different|"
    r"annual(ly)?|yearly|years?|days?|rate|start|end|beginning|until|half|"
    r"why|versus|vs|over|under|worth|gains?|loss(es)?)\b|[\d%]"
)
TRADING = r"buy|bought|purchased?|sells?|sold"
HARMLESS = (
    rf"{TRADING}|makes?|earn(s|ed)?|owns?|costs?|"
    r"(row|line|entrie|record|item|invoice|order|transaction|payment|trade)s?|entry"
)
EXCEPT = re.compile(r"(?i)\b(?:excluding|except(?: for)?|other than|without|outside|apart from)(?: the)? $")
_WORD = re.compile(r"[^\W_]+")


@dataclass
class Reading:
    table: Table
    columns: list[str] = field(default_factory=list)  # that the question names, in its order
    filters: dict[str, list[str]] = field(default_factory=dict)  # column -> the values asked for
    excluded: dict[str, list[str]] = field(default_factory=dict)
    limits: list[tuple[str, str, float]] = field(default_factory=list)  # column, comparison, number
    when: When = field(default_factory=When)
    phrases: set[str] = field(default_factory=set)  # keys of PHRASES
    grain: str = ""  # month, quarter or year, to group by
    count: int = 1  # of "the top three"
    doubtful: bool = False  # a word may or may not mean a cell
    rest: str = ""  # the question, with all that was understood blanked out

    @property
    def left(self) -> list[str]:
        words = _WORD.findall(re.sub(r"['’]s\b", "", OWN.sub("", self.rest)))
        return [
            word
            for word in words
            if word.lower() not in wording.words("filler") and not re.fullmatch(HARMLESS, word.lower())
        ]

    @property
    def is_whole(self) -> bool:
        """Whether every word is accounted for. In "the total for hotels", an unknown word is a filter gone missing."""
        worded = [*wording.phrases("operations").values(), *wording.phrases("superlatives").values()]
        worded += [pattern for cue, pattern in wording.phrases("cues").items() if cue not in ("own", "amount", "each")]
        if DECISIVE.search(self.rest) or mentions(self.rest) or any(p.search(self.rest) for p in worded):
            return False
        functions = self.phrases & {"avg", "median", "sum"}
        # "A total above 500" may limit the rows or their sums.
        unclear = len(functions) > 1 or {"highest", "lowest"} <= self.phrases or (functions and self.limits)
        return not (self.doubtful or unclear or self.left)


def column_for(table: Table, kind: str) -> str | None:
    return next((column for column in table.columns if column in wording.words(kind)), None)


def kind_of(table: Table, column: str) -> str:
    written = str(table.rows.schema.field(column).type)
    if re.match(r"u?int|float|double|decimal", written):
        return "number"
    return "date" if re.match(r"date|timestamp", written) else "text" if "string" in written else "other"


def date_column(table: Table) -> str | None:
    dates = [column for column in table.columns if kind_of(table, column) == "date"]
    return table.info.date_column if table.info.date_column in dates else next(iter(dates), None)


def read(table: Table, question: str, companies: Sequence[Entity], today: date) -> Reading:
    reading = Reading(table, rest=question)
    _take_values(reading, companies)
    _take_columns(reading, whole=True)
    for comparison, words in COMPARISONS.items():
        pattern = (
            rf"(?i)\b(?:{words}) [$€£]?(-?\d[\d,]*(?:\.\d+)?)(?![\d%]|\.\d| ?(?:k|m|b|thousand|\w+illion|percent)\b)"
        )
        numbers = [column for column in reading.columns if kind_of(table, column) == "number"]
        if len(numbers) == 1 and (found := re.search(pattern, reading.rest)):
            reading.limits.append((numbers[0], comparison, float(found[1].replace(",", ""))))
            reading.rest = blank(reading.rest, *found.span())
    if date_column(table):
        if found := re.search(r"(?i)\b(?:by|per|each|every|which|what) (month|quarter|year)\b", reading.rest):
            reading.grain, reading.rest = found[1].lower(), blank(reading.rest, *found.span())
        named = [c for c in reading.columns if c in ("month", "quarter", "year") and kind_of(table, c) == "date"]
        reading.grain = reading.grain or next(iter(named), "")
        when, rest = read_when(reading.rest, today)
        if when.historical and when.window(today) and not when.count and (len(when.points) < 2 or when.span):
            reading.when, reading.rest = when, rest
    if found := re.search(rf"(?i)\b(?:top|bottom) {COUNT}\b", reading.rest) or re.search(
        rf"(?i)\b{COUNT} (?=(?:·+ )?(?:\w+ ){{0,3}}(?:{PHRASES['highest']}|{PHRASES['lowest']})\b)", reading.rest
    ):
        reading.count, reading.rest = count_of(found["count"]), blank(reading.rest, *found.span("count"))
    for name, words in PHRASES.items():
        for found in re.finditer(rf"(?i)\b(?:{words})\b", reading.rest):
            reading.phrases.add(name)
            reading.rest = blank(reading.rest, *found.span())
    _take_columns(reading, whole=False)
    amounts = [column for column in table.columns if described(table, column).unit == "money"]
    unnamed = not any(kind_of(table, column) == "number" for column in reading.columns)
    if unnamed and len(amounts) == 1 and re.search(r"(?i)\bhow much\b.*\b(spen[dt]|pay|paid)\b", question):
        reading.columns += amounts
    for name in (table.info.provider, str(table.info.arguments.get("name", ""))):
        spelled = "[ _-]".join(map(re.escape, re.split(r"[ _-]", name)))
        reading.rest = re.sub(rf"(?i)(?<!\w){spelled}(?!\w)", "", reading.rest) if name else reading.rest
    # "Per region" groups, where "per unit" divides.
    if not any(kind_of(table, column) == "number" for column in reading.columns[1:]):
        reading.rest = re.sub(r"(?i)\bper(?= ·)", "···", reading.rest)
    return reading


def _take_values(reading: Reading, companies: Sequence[Entity]) -> None:
    """Cells that the question quotes, and companies that it names."""
    import pyarrow as pa
    import pyarrow.compute as pc

    table, text = reading.table, reading.rest
    words = list(re.finditer(r"[^\W_]+(?:[.&/-][^\W_]+)*", text))
    spans = [(a.start(), b.end()) for n, a in enumerate(words) for b in words[n : n + LONGEST_VALUE]]
    # In a list of trades, "sold" picks the rows that say Sell.
    sides = {"buy", "sell", "b", "s"} if re.search(rf"(?i)\b(?:{TRADING})\b", text) else set()
    phrases = pa.array({text[start:end].lower() for start, end in spans} | sides, pa.string())
    cells = []
    for column in (column for column in table.columns if kind_of(table, column) == "text"):
        distinct = pc.unique(table.rows[column]).cast(pa.string())
        cells += [(column, v) for v in distinct.filter(pc.is_in(pc.utf8_lower(distinct), phrases)).to_pylist()]
    names = {_stem(word) for column in table.columns for word in column.split("_")}
    taken: dict[str, tuple[str, dict[str, list[str]]]] = {}  # a column, and whether it is asked for or left out
    for column, value in sorted(cells, key=lambda cell: -len(cell[1])):
        # A ticker such as ALL, or a cell that repeats a header, counts only as it is written.
        exact = len(value) < 3 or value.lower() in wording.words("filler") or _stem(value) in names
        found = re.search(rf"(?<!\w){re.escape(value)}(?!\w)", reading.rest, 0 if exact else re.IGNORECASE)
        if found and not (exact and (value == "I" or not value.isupper())):
            reading.rest = blank(reading.rest, *found.span())
            if without := EXCEPT.search(reading.rest, 0, found.start()):
                reading.rest = blank(reading.rest, *without.span())
            taken[value.lower()] = column, reading.excluded if without else reading.filters
        if value.lower() not in taken and not any(value.lower() in longer for longer in taken):
            common = exact and value.lower() not in sides and (value.isupper() or len(value) < 3)
            reading.doubtful |= not common and not (value.lower() in sides and sides & taken.keys())
        if value.lower() in taken and taken[value.lower()][0] == column:
            taken[value.lower()][1].setdefault(column, []).append(value)
    if reading.excluded and reading.excluded.keys() & reading.filters.keys():
        reading.doubtful = True  # "except A and B" or "A, except B": a model must say
    if tickers := column_for(table, "ticker_columns"):
        held = {str(cell).strip().upper(): cell for cell in pc.unique(table.rows[tickers]).to_pylist()}
        for company in companies:
            if company.symbol in held and (found := entity_pattern(company).search(reading.rest)):
                reading.filters.setdefault(tickers, []).append(held[company.symbol])
                reading.rest = blank(reading.rest, *found.span())


def _take_columns(reading: Reading, *, whole: bool) -> None:
    """First those whose whole name is given; later those that one telling word singles out, as "cost" may."""
    table, placed = reading.table, []
    for column in sorted(table.columns, key=len, reverse=True):
        words = [(_stem(word[0]), word) for word in _WORD.finditer(reading.rest)]
        words = [(stem, word) for stem, word in words if not reading.rest.startswith("share of", word.start())]
        parts = [_stem(part) for part in column.split("_") if part]
        others = {_stem(part) for other in table.columns if other != column for part in other.split("_")}
        found = [word for stem, word in words if stem in parts]
        if whole:
            # "Which date", "total" and the like are read as phrases.
            phrase = any(re.fullmatch(pattern, column.strip("_")) for pattern in PHRASES.values())
            found = found if set(parts) <= {stem for stem, _ in words} and not phrase else []
        elif column not in reading.columns:
            found = [w for w in found if _stem(w[0]) not in others and w[0].lower() not in wording.words("filler")]
        for word in found:
            reading.rest = blank(reading.rest, *word.span())
        placed += [(word.start(), column) for word in found[:1]]
    tickers = column_for(table, "ticker_columns")
    asks = rf"(?i)\b(?:which|what|each|every|by|per|····|list|show)(?: of| are| me)?(?: my| our| the)? ({HOLDING})\b"
    if tickers and not whole and (holding := re.search(asks, reading.rest)):
        placed.append((holding.start(), tickers))
        reading.rest = blank(reading.rest, *holding.span(1))
    reading.columns = list(dict.fromkeys([*reading.columns, *(column for _, column in sorted(placed))]))


def _stem(word: str) -> str:
    return re.sub(r"(?<=\w{3})(ies|es|s|y|e)$", "", word.lower())
