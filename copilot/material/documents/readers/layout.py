"""From words on a page to paragraphs and tables, in the order in which a person reads them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, pairwise
from statistics import median
from typing import NamedTuple

from copilot.material.documents.grids import has_figures, joined
from copilot.material.documents.notation import SIGN, is_amount, is_year, scale_note
from copilot.material.documents.parts import BOLD, Element, Grid, Paragraph, Piece

# Distances are in heights of a line's type.
CELL_GAP = 0.62  # a space is about 0.25
PARAGRAPH_GAP = 0.45
TABLE_GAP = 3.5
PROSE_WORDS = 4  # in a line of a column of text
LABELS_IN_A_ROW = 5  # lines without figures inside a table
HEADER_LINES = 8
HEADING_CHARACTERS = 300

_BULLET = re.compile(r"[•●▪◦·■\uf0b7\uf0a7]|\(\w{1,3}\)$|\d{1,2}\.$")
_SIGN = re.compile(rf"(?:{SIGN})")


class Word(NamedTuple):
    text: str
    left: float
    right: float
    top: float
    bottom: float
    bold: bool


class Line(NamedTuple):
    pieces: list[Piece]
    top: float
    bottom: float
    bold: bool

    @property
    def text(self) -> str:
        return " ".join(piece.text for piece in self.pieces)

    @property
    def height(self) -> float:
        return self.bottom - self.top


def lines_of(words: list[Word]) -> list[Line]:
    rows: list[list[Word]] = []
    reach = float("-inf")
    for word in sorted(words, key=lambda word: word.top + word.bottom):
        if (word.top + word.bottom) / 2 > reach:
            rows.append([])
            reach = word.bottom
        rows[-1].append(word)
    return [line for line in map(_line, rows) if line.pieces]


def _line(words: list[Word]) -> Line:
    top, bottom = median(word.top for word in words), median(word.bottom for word in words)
    height = bottom - top
    pieces: list[Piece] = []
    for word in sorted(words, key=lambda word: word.left):
        text, last = word.text, pieces[-1] if pieces else None
        if not text.strip("._") and (len(text) > 2 or (last and last.text.endswith("."))):  # dots that lead to a figure
            continue
        gap = (word.left - last.right) / max(height, 1) if last else 0
        raised = word.bottom < bottom - 0.2 * height and word.bottom - word.top < 0.85 * height
        if last and raised and re.fullmatch(r"\(?\w\)?", text) and gap < 2:  # a footnote's mark is no figure
            pieces[-1] = last._replace(text=f"{last.text} ({text.strip('()')})")
        elif last and gap < CELL_GAP and not _two_figures(last.text, text, gap):
            pieces[-1] = Piece(
                last.text + " " * (text[0] not in ",.;)%") + text, last.left, max(word.right, last.right)
            )
        else:
            pieces.append(Piece(text, word.left, word.right))
    return Line(
        joined(pieces), top, bottom, all(word.bold for word in words if word.text[0].isalpha()) and words[0].bold
    )


def _two_figures(before: str, word: str, gap: float) -> bool:
    """Columns may stand as close as words do."""
    figure = _SIGN.match(word) or (gap > 0.35 and is_amount(word))
    return bool(figure) and len(before) < 20 and is_amount(before)


def lay_out(pages: list[list[Line]]) -> list[Element]:
    return [
        element
        for number, lines in enumerate(_without_furniture(pages), 1)
        for column in _columns(lines)
        for element in _elements(column, number)
    ]


def _without_furniture(pages: list[list[Line]]) -> Iterator[list[Line]]:
    """Leave out page numbers, and a running head or foot after its first time."""

    def margins(lines: list[Line]) -> dict[int, str]:
        places = {0, 1, len(lines) - 2, len(lines) - 1} & set(range(len(lines)))
        plain = (p for p in places if len(lines[p].pieces) < 3 and not scale_note(lines[p].text))
        return {place: re.sub(r"^\d{1,3}\b|\b\d{1,3}$|(?<=age )\d+", "#", lines[place].text) for place in plain}

    counts = Counter(text for lines in pages for text in set(margins(lines).values()))
    seen = {"#"}
    for lines in pages:
        running = {p: t for p, t in margins(lines).items() if t == "#" or counts[t] >= max(4, min(len(pages) / 4, 20))}
        yield [line for place, line in enumerate(lines) if running.get(place) not in seen]
        seen.update(running.values())


def _is_prose(piece: Piece) -> bool:
    return len(re.findall(r"\b[a-z]{2,}", piece.text)) >= PROSE_WORDS - 1 and piece.text.count(" ") >= PROSE_WORDS - 1


def _columns(lines: list[Line]) -> Iterator[list[Line]]:
    """Where prose stands beside prose, the left column is read to its end first."""
    beside = {
        place: second.left
        for place, line in enumerate(lines)
        for first, second in reversed(list(zip(line.pieces, line.pieces[1:], strict=False)))
        if _is_prose(first) and _is_prose(second) and first.right < second.left - 6
    }
    shared = Counter(round(left / 4) for left in beside.values()).most_common(1)
    if not shared or shared[0][1] < 2:
        yield lines
        return
    gutter = shared[0][0] * 4 - 3

    def side(line: Line, right: bool) -> list[Piece]:
        return [piece for piece in line.pieces if (piece.left >= gutter) == right]

    def whole(place: int) -> bool:
        line = lines[place]
        crosses = any(piece.left < gutter < piece.right for piece in line.pieces)
        right = side(line, True)
        return crosses or bool(right and side(line, False) and all(is_amount(piece.text) for piece in right))

    plain: list[Line] = []
    for across, run in groupby(range(len(lines)), whole):
        places = list(run)
        band = [lines[place] for place in places]
        if across or sum(abs(beside.get(place, 0) - gutter - 3) <= 2 for place in places) < 2:
            plain += band
            continue
        yield plain
        plain = []
        for right in (False, True):
            yield from _columns([line._replace(pieces=side(line, right)) for line in band if side(line, right)])
    yield plain


def _elements(lines: list[Line], page: int) -> Iterator[Element]:
    done = 0
    for start, end in _tables(lines):
        yield from _paragraphs(lines[done:start], page)
        yield Grid([line.pieces for line in lines[start:end]], page)
        done = end
    yield from _paragraphs(lines[done:], page)


def _tables(lines: list[Line]) -> Iterator[tuple[int, int]]:
    """The first line of each table and the line after its last."""
    data = [p for p, line in enumerate(lines) if has_figures(line.pieces) and not _BULLET.match(line.pieces[0].text)]
    runs: list[list[int]] = []
    for place in data:
        if runs and _one_table(lines[runs[-1][-1] : place + 1]):
            runs[-1].append(place)
        else:
            runs.append([place])
    done = 0
    for run in runs:
        edge = min(next(p.left for p in lines[place].pieces[1:] if is_amount(p.text)) for place in run)
        margin = min(lines[place].pieces[0].left for place in run)
        start, labels = run[0], 0
        for place in reversed(range(max(done, run[0] - HEADER_LINES - LABELS_IN_A_ROW), run[0])):
            line, last = lines[place], lines[place].pieces[-1]
            if lines[place + 1].top - line.bottom > TABLE_GAP * line.height:
                break
            apart = len(line.pieces) > 1 and not _BULLET.match(line.pieces[0].text)
            centred_title = (
                len(line.pieces) == 1 and last.left < margin + 0.7 * (edge - margin) and not is_year(last.text)
            )
            if (apart and last.right > edge - line.height) or (last.right > edge and not centred_title):
                start, labels = place, LABELS_IN_A_ROW
            elif last.right > edge or (labels := labels + 1) > LABELS_IN_A_ROW - 1:
                break
        if len(run) > 1 or start < run[0] or len(lines[run[0]].pieces) > 2 or run[0] == 0:
            done = run[-1] + 1
            yield start, done


def _one_table(lines: list[Line]) -> bool:
    """Whether two rows of figures belong together, given the lines from one to the other."""
    edge = max(lines[0].pieces[-1].left, lines[-1].pieces[-1].left)
    first = min(lines[0].pieces[1].right, lines[-1].pieces[1].right)
    between = lines[1:-1]
    return (
        len(between) <= LABELS_IN_A_ROW
        and all(after.top - line.bottom < TABLE_GAP * line.height for line, after in pairwise(lines))
        and not any(line.pieces[0].left < first and line.pieces[0].right > edge for line in between)
        and not any(line.text.endswith(".") and _is_prose(line.pieces[0]) for line in between)
        and not any(
            len(line.pieces) > 1 and not any(is_amount(p.text) for p in line.pieces) and line.bold for line in between
        )
        and not any(is_year(piece.text.split()[-1]) for line in between for piece in line.pieces[1:])
    )


def _paragraphs(lines: list[Line], page: int) -> Iterator[Paragraph]:
    if not lines:
        return
    right = max(line.pieces[-1].right for line in lines)
    width = right - min(line.pieces[0].left for line in lines)
    gaps = [after.top - line.bottom for line, after in pairwise(lines) if after.text[0].islower()]
    leading = max(median(gaps), 0) if gaps else 0
    groups = [[lines[0]]]
    for last, line in pairwise(lines):
        goes_on = line.text[0].islower()
        spaced = line.top - last.bottom > leading + PARAGRAPH_GAP * line.height * (1 + 2 * goes_on)
        short = right - last.pieces[-1].right > (0.1 if last.text.endswith((".", ":")) else 0.3) * width
        marked = _BULLET.match(line.pieces[0].text) or (line.bold != last.bold and not goes_on)
        if spaced or marked or (short and not goes_on):
            groups.append([])
        groups[-1].append(line)
    for group in groups:
        text = re.sub(r"(?<=\w-)\n", "", "\n".join(line.text for line in group)).replace("\n", " ")
        capitals = text.isupper() and len(group) == 1 and 8 < len(text) < 90
        heading = capitals or (len(text) < HEADING_CHARACTERS and all(line.bold for line in group))
        yield Paragraph(text, page, BOLD * heading)
