"""How many seeded corruptions of right answers the figure check catches, and how many right figures it flags.

    python -m benchmarks.figure_check [--answers N] [--seed N] [--show]

A corruption is caught where the figure is repaired or marked. A slot such as {a.revenue.1} is company a's revenue in
the later year; `g` is its growth, and {a.revenue.verb} the word for its direction.
"""

import argparse
import random
import re
import time
from collections import Counter
from datetime import date, timedelta

from copilot.evidence.check import check
from copilot.evidence.findings import Entity, Finding
from copilot.evidence.formatting import format_value, statement
from tests.support.findings import finding, growth, on

# The phrasings that the check was developed against.
TUNED = """
{A}'s revenue was {a.revenue.1} in {Y1}.
In {Y1}, {A} reported net income of {a.net_income.1} on revenue of {a.revenue.1}.
{A}'s revenue {a.revenue.verb} {a.revenue.size} to {a.revenue.1} in {Y1}, from {a.revenue.0} in {Y0}.
{A}'s free cash flow went from {a.free_cash_flow.0} in {Y0} to {a.free_cash_flow.1} in {Y1}.
{A} and {B} had net margins of {a.net_margin.1} and {b.net_margin.1} in {Y1}, respectively.
Revenue in {Y1} was {a.revenue.1} for {A} and {b.revenue.1} for {B}.
{A} posted {Y1} sales of {a.revenue.1}, {a.revenue.way} {a.revenue.size} from {a.revenue.0}.
{A} had a busy {Y1}. Its net income was {a.net_income.1}, and diluted EPS came to {a.eps.1}.
{A}'s current ratio was {a.current_ratio.1} at the end of {Y1}, while {B}'s was {b.current_ratio.1}.
{A} closed at {a.close} on {a.day}.
**{A}, {Y1}:**\\n- Revenue: {a.revenue.1}\\n- Net income: {a.net_income.1}\\n- Net margin: {a.net_margin.1}
| Company | Revenue {Y0} | Revenue {Y1} |\\n|---|---|---|\\n| {A} | {a.revenue.0} | {a.revenue.1} |\\n| {B} | {b.revenue.0} | {b.revenue.1} |
## {A}\\n\\n| | {Y0} | {Y1} |\\n|---|---|---|\\n| Net income | {a.net_income.0} | {a.net_income.1} |\\n| EPS | {a.eps.0} | {a.eps.1} |
{A} generated {a.free_cash_flow.1} in free cash flow during {Y1}, compared with {b.free_cash_flow.1} at {B}.
{A}'s revenue growth in {Y1} was {a.revenue.g}.
{A}'s {Y1} net income ({a.net_income.1}) gave it a net margin of {a.net_margin.1}.
For {Y1}, {A} earned {a.eps.1} per share, versus {a.eps.0} a year earlier.
According to its 10-K, {A}, an S&P 500 member for 12 years, had {Y0} revenue of {a.revenue.0}.
With {a.revenue.1} of sales in {Y1}, {A} remains a sizeable business.
{A} finished {Y1} with a current ratio of {a.current_ratio.1}; a year before, it had been {a.current_ratio.0}.
The top line at {A} {a.revenue.verb} by {a.revenue.size} in {Y1}, landing at {a.revenue.1}.
Looking at {Y1}, net margin works out to {a.net_margin.1} at {A}, against {b.net_margin.1} at {B}.
{A} — {Y1} revenue {a.revenue.1}, net income {a.net_income.1}, EPS {a.eps.1}.
Free cash flow for {A} amounted to {a.free_cash_flow.0} in {Y0} before moving to {a.free_cash_flow.1} in {Y1}.
Shares of {A} ended the {a.day} session at {a.close}.
Net income in {Y1}:\\n1. {A}: {a.net_income.1}\\n2. {B}: {b.net_income.1}
{A}'s bottom line for {Y1} came in at {a.net_income.1} (versus {a.net_income.0} for {Y0}).
Whereas {B} booked revenue of {b.revenue.1} in {Y1}, {A} booked {a.revenue.1}.
| {Y1} | {A} | {B} |\\n|:--|--:|--:|\\n| Sales | {a.revenue.1} | {b.revenue.1} |\\n| Revenue growth | {a.revenue.g} | {b.revenue.g} |
{A} turned {a.revenue.1} of revenue into {a.net_income.1} of net profit in {Y1}, a margin of {a.net_margin.1}.
The answer is {a.eps.1}: that was {A}'s diluted EPS in {Y1}.
In {Y0} {A}'s FCF stood at {a.free_cash_flow.0}; by {Y1} the figure was {a.free_cash_flow.1}.
### {Y1} results\\n\\n{A} recorded turnover of {a.revenue.1}. That left the company with earnings of {a.net_income.1}.
Compared with {B}'s {b.net_margin.1}, {A} achieved a {a.net_margin.1} net margin in {Y1}.
{A} brought in revenue of {a.revenue.1} during {Y1}, and kept {a.net_income.1} as net income.
At {A}, diluted EPS stood at {a.eps.1} for {Y1}, after {a.eps.0} for {Y0}.
Sales at {A} {a.revenue.verb} {a.revenue.size} between {Y0} and {Y1}, ending at {a.revenue.1}.
{A}'s net margin for {Y1} was {a.net_margin.1}; for {B} it was {b.net_margin.1}.
In {Y1}, free cash flow reached {a.free_cash_flow.1} at {A} and {b.free_cash_flow.1} at {B}.
On {a.day}, {A}'s stock closed at {a.close}.
**Key figures for {A} ({Y1})**\\n\\n* Sales: {a.revenue.1}\\n* Free cash flow: {a.free_cash_flow.1}\\n* Current ratio: {a.current_ratio.1}
| Measure | {A} | {B} |\\n|---|---|---|\\n| Net income, {Y1} | {a.net_income.1} | {b.net_income.1} |\\n| EPS, {Y1} | {a.eps.1} | {b.eps.1} |
Based on the latest statements, {A} had a net income of {a.net_income.1} in {Y1}, which is a net margin of {a.net_margin.1}.
{A} reported {a.revenue.0} in revenue for {Y0} and {a.revenue.1} for {Y1}.
Liquidity matters too: {A}'s current ratio moved from {a.current_ratio.0} ({Y0}) to {a.current_ratio.1} ({Y1}).
{B} earned {b.net_income.1} in {Y1}. {A}, by contrast, earned {a.net_income.1}.
Year over year, {A}'s revenue was {a.revenue.way} {a.revenue.size} in {Y1}.
{A}'s {Y1} free cash flow of {a.free_cash_flow.1} came on sales of {a.revenue.1}.
## {A} in {Y1}\\n\\nRevenue came to {a.revenue.1}. Net income was {a.net_income.1}, or {a.eps.1} a share.
Of the two, {A} had {Y1} revenue of {a.revenue.1}, next to {B}'s {b.revenue.1}.
"""  # noqa: E501
# Model-written, and not looked at while the check was tuned. Once one is, move them all up and write new ones.
HELD_BACK = """
{A} took in {a.revenue.1} in sales in {Y1}, leaving net income at {a.net_income.1}.
{A}'s EPS was {a.eps.0} in {Y0}, then {a.eps.1} in {Y1}.
According to the data, the revenue of {A} for {Y1} is {a.revenue.1}.
The net margin of {A} in {Y1} was {a.net_margin.1}, whereas that of {B} was {b.net_margin.1}.
{A} ended {Y1} with free cash flow of {a.free_cash_flow.1}, versus {a.free_cash_flow.0} in {Y0}.
The closing price of {A} on {a.day} was {a.close}.
{A} ({Y1}): revenue {a.revenue.1}; net income {a.net_income.1}; free cash flow {a.free_cash_flow.1}.
| Year | {A} revenue | {A} net income |\\n|---|---|---|\\n| {Y0} | {a.revenue.0} | {a.net_income.0} |\\n| {Y1} | {a.revenue.1} | {a.net_income.1} |
In {Y1}, {A}'s revenue {a.revenue.verb} by {a.revenue.size}, reaching {a.revenue.1}.
{A} reported a net margin of {a.net_margin.1} for {Y1}, compared to {a.net_margin.0} in the previous year.
For {Y1}, {A}'s current ratio is {a.current_ratio.1} and its net margin is {a.net_margin.1}.
Net income: {A} {a.net_income.1}, {B} {b.net_income.1} (both {Y1}).
{A}'s revenue totalled {a.revenue.1} in {Y1}. This compares with {a.revenue.0} in {Y0}.
{A} saw its net income reach {a.net_income.1} in {Y1}, with EPS of {a.eps.1}.
During {Y1}, {A} produced {a.free_cash_flow.1} of free cash flow from {a.revenue.1} of revenue.
Here is how {Y1} looked for {A}:\\n\\n1. Revenue was {a.revenue.1}.\\n2. Net income was {a.net_income.1}.\\n3. The net margin was {a.net_margin.1}.
{A} and {B} reported {Y1} EPS of {a.eps.1} and {b.eps.1}.
At {a.revenue.1}, {A}'s {Y1} revenue was {a.revenue.way} {a.revenue.size} on the year.
Revenue growth at {A} came to {a.revenue.g} in {Y1}; at {B}, {b.revenue.g}.
While {A} had a current ratio of {a.current_ratio.1} in {Y1}, {B} had one of {b.current_ratio.1}.
{A}'s net income for the year {Y1} amounted to {a.net_income.1}, and for {Y0} to {a.net_income.0}.
As of {a.day}, the last close for {A} was {a.close} per share.
**Profitability.** {A} had a {a.net_margin.1} net margin in {Y1}, on {a.revenue.1} in revenue.
From {Y0} to {Y1}, {A}'s sales went from {a.revenue.0} to {a.revenue.1}.
"""  # noqa: E501
NAMES = ["Orvan Steel", "Pellam Foods", "Quillon Labs", "Tessary Air", "Vantor Energy", "Wexley Bank", "Zanbar Toys"]
SIZES = {
    "revenue": (2e8, 9e11), "net_income": (1e7, 9e10), "free_cash_flow": (1e7, 9e10), "eps": (0.2, 40),
    "net_margin": (0.01, 0.5), "current_ratio": (0.4, 5),
}  # fmt: skip
SLOT = re.compile(r"\{([\w.]+)\}")
WAYS = {"verb": [("rose", "fell"), ("grew", "declined"), ("increased", "decreased")], "way": [("up", "down")]}


class Market:
    """Two fictional companies over two years, with every finding that an answer may use."""

    def __init__(self, rng: random.Random) -> None:
        self.rng, self.year = rng, rng.randint(2016, 2025)
        self.slots: dict[str, Finding] = {}
        self.firms = {}
        for letter, name in zip("ab", rng.sample(NAMES, 2), strict=True):
            firm = self.firms[letter] = Entity(symbol=name[:4].upper(), name=name, currency="USD")
            for measure, (low, high) in SIZES.items():
                first = low * (high / low) ** rng.random()
                change = rng.choice([-1, 1]) * rng.uniform(0.03, 0.6)
                self.slots[f"{letter}.{measure}.0"] = finding(firm, measure, first, self.year - 1)
                self.slots[f"{letter}.{measure}.1"] = finding(firm, measure, first * (1 + change), self.year)
                if measure == "revenue":
                    self.slots[f"{letter}.revenue.g"] = growth(firm, measure, change, self.year - 1, self.year)
            day = date(self.year, 1, 5) + timedelta(rng.randrange(350))
            self.slots[f"{letter}.close"] = finding(firm, "close", rng.uniform(3, 900), on(day.isoformat()))

    def spell(self, slot: str, *, factor: float = 1.0) -> str:
        """The slot in one of its usual spellings; a negative `factor` also turns a direction round."""
        choose, (owner, *_, last) = self.rng.choice, f"{slot}.{slot}".split(".")
        if slot in ("A", "B"):
            firm = self.firms[slot.lower()]
            return choose([firm.name, firm.symbol, firm.name.split()[0]])
        if slot in ("Y0", "Y1"):
            return choose(["", "FY", "fiscal "]) + str(self.year - 1 + int(slot[1]))
        if last == "day":
            day = self.slots[f"{owner}.close"].period.end + timedelta(0 if factor == 1 else choose([-3, 1, 31]))
            return choose([str(day), f"{day:%B} {day.day}, {day.year}", f"{day.day} {day:%b %Y}"])
        found = self.slots.get(slot) or self.slots[f"{owner}.revenue.g"]
        value = float(found.value) * factor
        if last in WAYS:
            return choose(WAYS[last])[value < 0]
        value = abs(value) if last == "size" else value
        sign, size = choose("-−") * (value < 0), abs(value)
        spellings = [format_value(found.model_copy(update={"value": value}))]
        if found.unit == "money":
            spellings += [f"{sign}${size / 1e6:,.1f} million", f"{sign}${size:,.0f}", f"{sign}USD {size / 1e9:.4f}bn"]
        if found.unit == "fraction":
            spellings += [f"{sign}{size * 100:.1f}%", f"{sign}{size * 100:.2f} percent"]
        return choose(spellings)

    def corruptions(self, slot: str) -> dict[str, str]:
        last, rng = slot.split(".")[-1], self.rng
        if last in WAYS:
            return {"direction": self.spell(slot, factor=-1)}
        if last == "day":
            return {"date": self.spell(slot, factor=0)}
        right = self.spell(slot)
        place = rng.choice([digit.start() for digit in re.finditer(r"\d", right)][:3])
        digit = (int(right[place]) + rng.randint(2, 8)) % 10
        wrong = {"digits": f"{right[:place]}{digit}{right[place + 1 :]}"}
        wrong["scale"] = self.spell(slot, factor=rng.choice([1e3, 1e-3] if "$" in right else [100, 0.1]))
        if last != "size":
            wrong["sign"] = self.spell(slot, factor=-1)
        swaps = {"company": "ba"[slot[0] == "b"] + slot[1:]}
        swaps |= {"year": slot[:-1] + "10"[int(last)]} if last in "01" else {}
        for kind, other in swaps.items():
            # Values that agree to within rounding make no corruption.
            own, theirs = (self.slots.get(name) or self.slots[f"{name[0]}.revenue.g"] for name in (slot, other))
            if abs(abs(float(theirs.value) / float(own.value)) - 1) > 0.05:
                wrong[kind] = self.spell(other)
        return wrong


def measure(phrasings: str, answers: int, seed: int, show: bool = False) -> Counter[str]:
    rng, count = random.Random(seed), Counter[str]()
    templates = [line.replace("\\n", "\n") for line in phrasings.strip().splitlines()]
    for number in range(answers):
        market, parts = Market(rng), SLOT.split(templates[number % len(templates)])
        findings = list(market.slots.values())
        words = [market.spell(part) if place % 2 else part for place, part in enumerate(parts)]
        places = [place for place in range(1, len(parts), 2) if "." in parts[place]]
        result = check("".join(words), findings)
        flagged = sum(not figure.traced or bool(figure.replaced) for figure in result.figures)
        count["right"] += sum(parts[place].split(".")[-1] not in WAYS for place in places)
        count["flagged"] += flagged or result.text != "".join(words)
        if show and result.text != "".join(words):
            print("flagged:", "".join(words), "=>", result.text)
        place = rng.choice(places)
        before = "".join(words[:place])
        for kind, wrong in market.corruptions(parts[place]).items():
            text = before + wrong + "".join(words[place + 1 :])
            result = check(text, findings)
            kept = result.text.startswith(before + wrong) and not result.text.startswith(f"{before}{wrong} [untraced]")
            count[kind] += 1
            count[f"{kind} caught"] += not kept
            count["repaired"] += not kept and all(figure.traced for figure in result.figures)
            if show and kept:
                print(f"missed {kind} {wrong}:", text)
    return count


def report(name: str, count: Counter[str]) -> None:
    kinds = [kind for kind in count if f"{kind} caught" in count]
    made, caught = sum(count[kind] for kind in kinds), sum(count[f"{kind} caught"] for kind in kinds)
    print(f"{name}: caught {caught}/{made} ({caught / made:.2%}), of which {count['repaired']} repaired;", end=" ")
    print(f"flagged {count['flagged']}/{count['right']} right figures ({count['flagged'] / count['right']:.2%})")
    print("  " + ", ".join(f"{kind} {count[f'{kind} caught']}/{count[kind]}" for kind in kinds))


def seconds_for(size: int) -> float:
    firms = [Entity(symbol=f"F{number}X", currency="USD") for number in range(size // 30)]
    lines = [(firm, name, year) for firm in firms for name in SIZES for year in range(2020, 2025)]
    findings = [finding(firm, name, SIZES[name][0] * (1 + n / 50), year) for n, (firm, name, year) in enumerate(lines)]
    text = "\n\n".join(statement(found).replace(" was ", " came to ") for found in findings)
    began = time.process_time()
    assert all(figure.traced for figure in check(text, findings).figures)
    return time.process_time() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--answers", type=int, default=600)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--show", action="store_true", help="print each mistake on the tuned phrasings")
    options = parser.parse_args()
    report("tuned phrasings", measure(TUNED, options.answers, options.seed, options.show))
    report("held-back phrasings", measure(HELD_BACK, options.answers, options.seed))
    small, large = seconds_for(30), seconds_for(300)
    print(f"a report of 300 findings: {large:.2f} s of CPU, {large / small:.1f} times one of 30")


if __name__ == "__main__":
    main()
