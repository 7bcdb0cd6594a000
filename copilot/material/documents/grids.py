"""From cells that lie across a page to a table with a header for each column. Every format comes this way."""

from __future__ import annotations

import re
from itertools import pairwise

from copilot.material.documents.notation import LENGTHS, NIL, SIGN, YEAR, is_amount, is_year, scale_note
from copilot.material.documents.parts import Grid, Piece, Row, Table

Line = list[Piece]
Span = tuple[float, float]

YEARS_APART = 12  # beyond this, 2040 and 1985 are amounts

_OPENS = re.compile(rf"(?:{SIGN})? ?\(?")
_CLOSES = re.compile(r"\)? ?%? ?\)?|pts?|bps|\([a-z]\)")
_SPANNING = re.compile("|".join([*LENGTHS, YEAR.pattern, r"\bas (?:of|at)\b|ended|\b3[01],?$"]), re.IGNORECASE)


def joined(line: Line) -> Line:
    """Filings put a currency sign, a number and its closing bracket in three cells."""
    pieces: Line = []
    for piece in line:
        last = pieces[-1] if pieces else None
        if last and _OPENS.fullmatch(last.text) and is_amount(piece.text):
            pieces[-1] = piece._replace(text=last.text + piece.text)
        elif last and _CLOSES.fullmatch(piece.text) and is_amount(last.text) and not is_year(last.text):
            pieces[-1] = last._replace(text=last.text + piece.text)
        elif piece.text:
            pieces.append(piece)
    return pieces


def has_figures(line: Line) -> bool:
    """Whether the line is a row of data. Years alone make a header."""
    amounts = [piece.text for piece in line[1:] if is_amount(piece.text)]
    years = [int(text[:4]) for text in amounts if is_year(text)]
    return len(years) < len(amounts) or max(years, default=0) - min(years, default=0) > YEARS_APART


def tables(grid: Grid) -> list[Table]:
    """The tables of a grid: a header among its rows begins another. There is none where it holds no figure."""
    lines = [line for line in map(joined, grid.lines) if line]
    data = [place for place, line in enumerate(lines) if has_figures(line)]
    if not data:
        return []
    edge = min(lines[place][1].left for place in data)
    starts = [0]
    for before, after in pairwise(data):
        between = [p for p in range(before + 1, after) if lines[p][-1].left >= edge]
        if any(YEAR.search(piece.text) for place in between for piece in lines[place] if piece.left >= edge):
            starts.append(between[0])
    return [_table(lines[start:end], grid.page) for start, end in pairwise([*starts, len(lines)])]


def _table(lines: list[Line], page: int) -> Table:
    first = next(place for place, line in enumerate(lines) if has_figures(line))
    edge = min(line[1].left for line in lines if has_figures(line))
    margin = min(line[0].left for line in lines[first:])

    def split(line: Line, *, header: bool = False) -> tuple[str, Line]:
        text, left, right = line[0]
        labels = right <= edge or (left < (margin + edge) / 2 if header else left < edge and not is_amount(text))
        return (text, line[1:]) if labels else ("", line)

    # Labels alone, under the last line that heads a column, head groups of rows.
    body = max(
        (p + 1 for p in range(first) if split(lines[p], header=True)[1] or scale_note(lines[p][0].text)), default=0
    )
    header = [split(line, header=True) for line in lines[:body]]
    rows = [split(line) for line in lines[body:]]
    spans = _columns([pieces for line, (_, pieces) in zip(lines[body:], rows, strict=True) if has_figures(line)])
    names: list[list[str]] = [[] for _ in spans]
    corner = [label for label, _ in header if label]
    for place, (_, pieces) in enumerate(header):
        if len(pieces) == 1 and len(spans) > 1 and pieces[0].text[0] == "(" and scale_note(pieces[0].text):
            corner.append(pieces[0].text)
        elif pieces:
            for name, text in zip(names, _spread(pieces, spans, last=place == len(header) - 1), strict=True):
                name += [text] if text and text not in name else []
    found: list[Row] = []
    for label, pieces in rows:
        cells = [""] * len(spans)
        for piece in pieces:
            column = _nearest(piece, spans)
            cells[column] = f"{cells[column]} {piece.text}".strip()
        if found and not any(found[-1].cells) and _wraps(found[-1].label, label):
            label = f"{found.pop().label} {label}".strip()
        found.append(Row(re.sub(r"(?: ?\.){3,}$", "", label), cells, page))
    return Table([" ".join(name) for name in names], found, " ".join(corner))


def _wraps(above: str, label: str) -> bool:
    """Whether a label goes on from the line above, which has no figures."""
    open_ended = re.search(r"(?:[,-]|\b(?:and|of|to|the|for|in|on|from|by|or|at))$", above)
    return not above.endswith(":") and bool(open_ended or (len(above) > 25 and not label[:1].isupper()))


def _overlap(piece: Piece, span: Span) -> float:
    """Negative where they lie apart."""
    return min(piece.right, span[1]) - max(piece.left, span[0])


def _nearest(piece: Piece, spans: list[Span]) -> int:
    return max(range(len(spans)), key=lambda column: _overlap(piece, spans[column]))


def _columns(rows: list[Line]) -> list[Span]:
    """Where the columns lie. Narrow cells go first, so that one which spans two columns does not join them."""
    spans: list[Span] = []
    pieces = [piece for row in rows for piece in row]
    for piece in sorted(pieces, key=lambda piece: (bool(NIL.fullmatch(piece.text)), piece.right - piece.left)):
        met = [span for span in spans if _overlap(piece, span) > 0]
        if not met:
            spans.append((piece.left, piece.right))
        elif len(met) == 1:
            spans[spans.index(met[0])] = (min(met[0][0], piece.left), max(met[0][1], piece.right))
    spans.sort()
    # Cells of one column may not overlap: a dash is often centred, and the numbers are not.
    used = [{spans[_nearest(piece, spans)] for piece in row} for row in rows]
    filled = {spans[_nearest(piece, spans)] for piece in pieces if not NIL.fullmatch(piece.text)}
    for span, beside in list(pairwise(spans)):
        close = 0 < beside[0] - span[1] < beside[1] - beside[0] and span[1] - span[0] > 2
        if span not in filled and close and not any({span, beside} <= row for row in used):
            spans[spans.index(span) : spans.index(span) + 2] = (
                [(span[0], beside[1])] if beside in filled else [span, beside]
            )
    return spans


def _spread(pieces: Line, spans: list[Span], *, last: bool) -> list[str]:
    """What one line of the header says of each column."""
    if len(pieces) == len(spans):
        return [piece.text for piece in pieces]
    middle = (spans[0][0] + spans[-1][1]) / 2
    if len(pieces) == 1 and not last and pieces[0].left < middle < pieces[0].right and pieces[0].text.count(" ") > 2:
        return [pieces[0].text] * len(spans)
    met = [[column for column, span in enumerate(spans) if _overlap(piece, span) > 0] for piece in pieces]
    wide = [
        not last and (len(over) != 1 or bool(_SPANNING.search(p.text))) for p, over in zip(pieces, met, strict=True)
    ]
    share, rest = divmod(len(spans), len(pieces))
    homes = [over or [_nearest(piece, spans)] for piece, over in zip(pieces, met, strict=True)]
    if any(wide) and not rest and all(c // share == place for place, over in enumerate(homes) for c in over):
        return [pieces[column // share].text for column in range(len(spans))]
    texts = [""] * len(spans)
    for piece, over in zip(pieces, homes, strict=True):
        for column in over:
            texts[column] = f"{texts[column]} {piece.text}".strip()
    for column, span in enumerate(spans):
        place = max(range(len(pieces)), key=lambda place: _overlap(pieces[place], span))
        if not texts[column] and wide[place] and min(abs(column - home) for home in homes[place]) == 1:
            texts[column] = pieces[place].text
    return texts
