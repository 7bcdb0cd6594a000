"""The results that a writer is shown, each under the name by which it can be referred to."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from copilot.check.prose import Prose
from copilot.evidence.findings import Entity, Finding
from copilot.evidence.formatting import statement
from copilot.plan import Chart
from copilot.worksheet.present import Compared, Grid

Shows = Finding | Grid | Compared | Chart | str


@dataclass
class Shown:
    items: Sequence[Shows]
    question: str = ""  # all that the user said, and the worksheet: a number of these may be repeated
    companies: Sequence[Entity] = ()
    named: dict[str, Finding | Grid | Chart] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        for item in self.items:
            if isinstance(item, Grid | Chart):
                self._name("table" if isinstance(item, Grid) else "chart", item)
            for finding in [item] if isinstance(item, Finding) else getattr(item, "findings", []):
                self._name("r", finding)

    def _name(self, prefix: str, item: Finding | Grid | Chart) -> None:
        self.named[f"{prefix}{sum(name.startswith(prefix) for name in self.named) + 1}"] = item

    @property
    def findings(self) -> list[Finding]:
        return [item for item in self.named.values() if isinstance(item, Finding)]

    def lines(self, most: int, *, named: bool = True) -> list[str]:
        """For a prompt. Where there are too many facts, those of the newest periods stay."""
        findings = sorted(self.findings, key=lambda f: (f.key, str(f.period.end or "9")), reverse=True)[:most]
        kept, lines = set(map(id, findings)), [item for item in self.items if isinstance(item, str)]
        for name, item in self.named.items():
            if isinstance(item, Finding):
                said = getattr(item.source, "shown", "") or statement(item)  # a passage is shown whole
                lines += [f"{{{name}}} " * named + said] * (id(item) in kept)
            elif named:
                rows = (
                    ", ".join(str(row[0]) for row in item.rows[:12] if isinstance(row[0], str))
                    if isinstance(item, Grid)
                    else ""
                )
                lines.append(
                    f"{{{name}}} "
                    + (f"A table of {' | '.join(item.header)}: {rows}" if isinstance(item, Grid) else item.title)
                )
        return lines

    def in_own_words(self, items: Sequence[Shows] | None = None) -> Prose:
        """Every result as code writes it."""
        whole, after_block = Prose(), False
        for item in self.items if items is None else items:
            part, is_block = Prose(), isinstance(item, Grid | Chart)
            write(part, item)
            whole.extend(part, "\n\n" if is_block or after_block else " ")
            after_block = is_block
        return whole


def write(prose: Prose, item: Shows) -> None:
    match item:
        case Finding():
            prose.sentence(item)
        case Grid():
            prose.table(item)
        case Compared():
            prose.compared(item)
        case Chart():
            prose.plain(f"![{item.title.replace('[', '(').replace(']', ')')}]({item.path})")
        case _:
            prose.own(item)
