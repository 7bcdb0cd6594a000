"""Text that knows where its figures stand, and how code writes each kind of result."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from copilot.check.figures import read_figures
from copilot.evidence.findings import Figure, Finding
from copilot.evidence.formatting import format_value, sentence
from copilot.evidence.sources import Given, Passage
from copilot.worksheet.present import Compared, Grid


@dataclass
class Prose:
    text: str = ""
    figures: list[Figure] = field(default_factory=list)

    def plain(self, words: str) -> None:
        self.text += words

    def figure(self, text: str, finding: Finding | None = None, source: Given | None = None) -> None:
        found = finding.source if finding else source
        start = len(self.text)
        self.figures.append(
            Figure(text=text, traced=bool(found), source=found, start=start, end=start + len(text), finding=finding)
        )
        self.text += text

    def cite(self, text: str, finding: Finding | None) -> None:
        self.figure(text, finding)
        self.figures[-1].cites = True

    def extend(self, other: "Prose", joint: str = "") -> None:
        if not other.text:
            return
        self.text += joint * bool(self.text)
        shift = len(self.text)
        self.figures += [f.model_copy(update={"start": f.start + shift, "end": f.end + shift}) for f in other.figures]
        self.text += other.text

    def own(self, words: str, finding: Finding | None = None) -> None:
        """Code's own words. An amount in them is a constant of the worksheet, or stands in the finding's row."""
        position = 0
        said = " ".join([str(finding.period.end), *finding.details.values()]) if finding else ""
        for written in read_figures(words):
            in_row = finding and written.text in said and (not written.day or finding.period.label.startswith("on "))
            if (
                in_row
                or written.kind in ("money", "percent", "points")
                or isinstance(finding and finding.source, Passage)
            ):
                self.plain(words[position : written.start])
                position = written.end
                if in_row or isinstance(finding and finding.source, Passage):
                    self.figure(written.text, finding)
                else:
                    self.figure(
                        written.text, source=Given(quote=written.text, value=written.size * (written.sign or 1))
                    )
        self.plain(words[position:])

    def value(self, finding: Finding) -> None:
        """A change has its sign, so that no word around it can turn it round."""
        if finding.unit in ("text", "truth"):
            return self.own(_one_line(format_value(finding)), finding)
        rises = finding.change and isinstance(finding.value, float) and finding.value > 0
        return self.figure("+" * rises + format_value(finding), finding)

    def sentence(self, finding: Finding) -> None:
        if isinstance(finding.source, Passage):
            self.own(f"“{_one_line(finding.source.quote)}” (", finding)
            self.cite(finding.source.place, finding)
            return self.plain(").")
        before, value, after = sentence(finding)
        self.own(before)
        self.own(_one_line(value), finding) if finding.unit in ("text", "truth") else self.figure(value, finding)
        return self.own(after, finding)

    def compared(self, others: Compared) -> None:
        self.plain("Beside it: ")
        for number, finding in enumerate(others.findings):
            self.plain(
                "; " * bool(number) + f"{finding.entity.title} " * (others.of_others and bool(finding.entity.title))
            )
            self.value(finding)
            details = "; ".join(f"{name}: {text}" for name, text in finding.details.items())
            dated = finding.period.label * bool(finding.period.end)
            self.own(f" {dated}" * bool(dated) + f" ({details})" * bool(details))
        self.plain(".")

    def table(self, grid: Grid) -> None:
        self.own(f"{grid.title[:1].upper()}{grid.title[1:]}:\n\n" * bool(grid.title))
        right = [any(isinstance(row[place], Finding) for row in grid.rows) for place in range(len(grid.header))]
        rows: list[Sequence[str | Finding]] = [grid.header, ["---:" if numbers else "---" for numbers in right]]
        for number, row in enumerate([*rows, *grid.rows]):
            self.plain("\n" * bool(number) + "|")
            for cell in row:
                self.plain(" ")
                if isinstance(cell, str) or cell.unit == "text":
                    words, finding = (cell, None) if isinstance(cell, str) else (str(cell.value), cell)
                    self.own(_one_line(words).replace("|", "\\|"), finding)
                else:
                    self.value(cell)
                self.plain(" |")


def _one_line(words: str) -> str:
    return re.sub(r"\s+", " ", words)
