"""The valuation behind a memo's view: its assumptions, its lines of the worksheet, and what they gave."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from copilot.errors import UsageError
from copilot.evidence.findings import Finding
from copilot.workflows.memo.desks import Method, Office
from copilot.worksheet.describe import findings_of
from copilot.worksheet.present import Grid, grid
from copilot.worksheet.values import Value

ROLE = "Valuation analyst"
CASES = ("bear", "base", "bull")


@dataclass
class Valuation:
    office: Office
    method: Method
    who: str  # as a line names the company
    numbers: dict[str, float] = field(default_factory=dict)
    chosen_by: dict[str, str] = field(default_factory=dict)  # "you", "the model" or "rule"
    _lines: dict[str, int] = field(default_factory=dict)

    def _assign(self, name: str, formula: str, *, optional: bool = True) -> None:
        (self._lines[name],) = self.office.assign([f"{name} = {formula}"], ROLE, optional=optional)

    def look_back(self, given: Mapping[str, float]) -> None:
        if unknown := [name for name in given if name not in self.method.names]:
            raise UsageError(
                f"This company is valued by {self.method.words}, which has no {unknown[0]}. "
                f"It has: {', '.join(self.method.names)}."
            )
        self._assign("share_price", f"price({self.who})", optional=False)
        for name, rule in self.method.rules.items():
            if rule.past:
                self._assign(f"past_{name}", rule.past.format(who=self.who))

    def choose(self, by_model: Mapping[str, float], by_user: Mapping[str, float]) -> None:
        """The user's number wins over the model's, and that over the rule's."""
        for name in self.method.names:
            base = name.partition("_")[2]
            # The model's bear and bull cases belong to its own base case.
            offers = {"you": by_user, "the model": {} if base in by_user else by_model}
            who = next((who for who, numbers in offers.items() if name in numbers), "rule")
            self.numbers[name] = offers[who][name] if who in offers else self._by_rule(name)
            self.chosen_by[name] = who

    def _by_rule(self, name: str) -> float:
        case, _, base = name.rpartition("_")
        rule = self.method.rules[base]
        if case:
            distance = max(abs(self.numbers[base]) * rule.spread, rule.least)
            return round(self.numbers[base] + distance * (1 if case == "bull" else -1), 3)
        if not (past := self.figure(f"past_{name}")):
            return rule.usual
        return round(min(max(float(past.value) * rule.keep, rule.within[0]), rule.within[1]), 3 if rule.share else 2)

    def assign(self) -> None:
        rules, varied = self.method.rules, self.method.varied
        for name, number in self.numbers.items():
            self._assign(name, f"{number:.12g}")
        arguments = ", ".join(f"{name}={name}" for name in rules)
        self._assign("value", f"{self.method.function}({self.who}, {arguments})", optional=False)
        sides = ["{" + ", ".join(f'"{name}": {case}_{name}' for name in varied) + "}" for case in ("bear", "bull")]
        self._assign("cases", f"scenarios(value, bear={sides[0]}, base={{}}, bull={sides[1]})")
        self._assign("against_price", "undated(cases / share_price - 1)")
        steps = [f"{name}=[{name} - {r.step}, {name}, {name} + {r.step}]" for name, r in rules.items() if r.step]
        self._assign("drivers", f"sensitivity(value, {', '.join(steps)})")
        for name in self.sought:
            self._assign(f"implied_{name}", f"percent(solve(value == share_price, {name}))")

    @property
    def sought(self) -> list[str]:
        return [*self.method.varied, "discount"]

    def words(self, name: str) -> str:
        number, rule = self.numbers[name], self.method.rules[name.rpartition("_")[2]]
        return f"{number * 100:.6g}%" if rule.share else f"{number:g}"

    def _value(self, name: str) -> Value | None:
        result = self.office.result(self._lines[name]) if name in self._lines else None
        return result if isinstance(result, Value) and len(result.rows) else None

    def figure(self, name: str, label: str = "") -> Finding | None:
        """A line's one row. `label` is short for a formula that the page spells out once."""
        if not (value := self._value(name)):
            return None
        finding = findings_of(value.taking([0]), line=self._lines[name])[0]
        return finding.model_copy(update={"label": label or finding.label})

    def by_case(self, name: str, label: str) -> dict[str, Finding]:
        found = findings_of(value, line=self._lines[name]) if (value := self._value(name)) else []
        cases = [finding.details["scenario"].partition(",")[0] for finding in found]
        return {
            case: finding.model_copy(update={"label": f"{case}-case {label}", "details": {}})
            for case, finding in zip(cases, found, strict=True)
        }

    @property
    def table(self) -> Grid | None:
        value = self._value("drivers")
        return grid([value], self._lines["drivers"], "value per share in the base case") if value else None

    @property
    def remarks(self) -> tuple[list[str], list[str]]:
        """Its notes and its gaps."""
        values = [value for name in ("share_price", "value", "cases") if (value := self._value(name))]
        notes, gaps = ([said for v in values for said in getattr(v.remarks, kind)] for kind in ("notes", "gaps"))
        return notes, gaps
