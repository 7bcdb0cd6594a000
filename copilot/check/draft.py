"""A writer's draft, made into the answer. A figure is rendered, traced, marked or left out, and never changed."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from copilot.check.claims import claim_in, tidied
from copilot.check.figures import Written, read_figures, sentences
from copilot.check.prose import Prose
from copilot.check.shown import Shown, write
from copilot.check.subjects import called_another, companies_in, fits, of_another
from copilot.evidence.findings import Entity, Finding
from copilot.evidence.formatting import statement
from copilot.evidence.sources import Given, Passage

REFERENCE = re.compile(r"\{+([a-z]+\d+)\}+")
MARK = " [untraced]"
SMALL_COUNT = 20  # "its 3 peers" is no amount
# The kinds of written figure that can state a value of each unit, and the unit's worth in them.
WRITTEN_AS: dict[str, tuple[set[str], float]] = {
    **dict.fromkeys(("money", "price"), ({"money", "plain"}, 1.0)),
    **dict.fromkeys(("count", "raw", "days"), ({"plain"}, 1.0)),
    "fraction": ({"percent"}, 1.0),
    "percent": ({"percent"}, 0.01),
    "points": ({"points"}, 1.0),
    "basis_points": ({"points"}, 0.0001),
    "ratio": ({"plain", "multiple"}, 1.0),
    "quotient": ({"plain", "multiple", "percent"}, 1.0),
}
# A change that is typed without its sign can be traced only by the word that stands for the sign.
SIGN_WORDS = re.compile(
    r"(?i)\b(?:(?P<down>f[ae]ll|down\b|drop|declin|decreas|shr[aiu]nk|lower|reduc|plung|plummet|los[st])"
    r"|ros[e]|rise|risen|rising|up\b|gr[eo]w|increas|gain|higher|climb|jump|surg|expan|improv)"
)


@dataclass
class Checked:
    prose: Prose = field(default_factory=Prose)
    faults: list[str] = field(default_factory=list)  # in words for the writer
    used: list[object] = field(default_factory=list)  # the results that it states or shows

    @property
    def untraced(self) -> list[str]:
        return [figure.text for figure in self.prose.figures if not figure.traced]


def check(draft: str, shown: Shown, *, drop: bool = False) -> Checked:
    """With `drop`, a sentence with an untraced figure is left out, and not only marked."""
    # Marks are the check's alone, and a table or chart stands by itself.
    draft = re.sub(r"(?i) ?\[(?:un)?(?:traced|verified)\]", "", tidied(draft, shown))
    draft = re.sub(r"[ \t\n]*(\{+(?:table|chart)\d+\}+)[.:]?[ \t\n]*", r"\n\n\1\n\n", draft).strip()
    checked, position, joint, named = Checked(), 0, "", list[Entity]()
    for start, end in sentences(draft):
        between, text, position = draft[position:start], draft[start:end], end
        joint = max(between, joint, key=lambda gap: gap.count("\n"))
        named = companies_in(text, shown) or named * ("\n\n" not in between and len(named) == 1)
        part, faults, used = _sentence(text, shown, named)
        checked.faults += [f"{fault} In: “{text[:160]}”" for fault in faults]
        if part and not (drop and faults):
            checked.prose.plain(joint if checked.prose.text else joint.lstrip())
            checked.prose.extend(part)
            checked.used += used
            joint = ""
    return checked


def _sentence(text: str, shown: Shown, named: list[Entity]) -> tuple[Prose | None, list[str], list[object]]:
    prose, faults, used, position = Prose(), list[str](), list[object](), 0
    own_names = companies_in(text, shown)
    claim = claim_in(text, shown, lambda passage: fits(passage, "", own_names))
    text = claim.text
    # A figure of a text counts only in a sentence that cites that text.
    results = [*(each for each in shown.findings if not isinstance(each.source, Passage)), *claim.evidence]
    blanked = REFERENCE.sub(lambda found: " " * len(found[0]), text)
    typed = read_figures(blanked)
    places: list[tuple[int, int, str | Written]] = [(*found.span(), found[1]) for found in REFERENCE.finditer(text)]
    for start, end, place in sorted([*places, *((each.start, each.end, each) for each in typed)], key=lambda p: p[0]):
        prose.plain(text[position:start])
        before, position = text[position:start], end
        if isinstance(place, str):
            if (item := shown.named.get(place)) is None:
                return None, [f"There is no result {{{place}}}."], []
            if isinstance(item, Finding) and (
                not fits(item, blanked, own_names) or called_another(item, blanked, before)
            ):
                fault = f"{{{place}}} is of another company, period or measure than the sentence names"
                return None, [f"{fault}: {statement(item)}"], []
            prose.value(item) if isinstance(item, Finding) else write(prose, item)
            used += [item, *getattr(item, "findings", [])]
        elif finding := next(_tracing(place, (before, text[end:]), blanked, results, shown, named), None):
            prose.figure(place.text, finding)
            used.append(finding)
        elif _repeats(place, shown.question):
            prose.figure(place.text, source=Given(quote=place.text, value=place.size * (place.sign or 1)))
        elif _is_no_amount(place, shown):
            prose.plain(place.text)
        else:
            prose.figure(place.text)
            prose.plain(MARK)
            faults.append(
                f"No result of that company, period, measure and direction is {place.text}. Refer to one, or omit it."
            )
    prose.plain(text[position:])
    faults += claim.close(prose, used)
    return prose, faults, used


def _tracing(
    written: Written, around: tuple[str, str], text: str, results: list[Finding], shown: Shown, named: Sequence[Entity]
) -> Iterator[Finding]:
    for finding in results:
        if not fits(finding, text, named):
            continue
        if _repeats(
            written, " ".join([str(finding.value) * isinstance(finding.value, str), *finding.details.values()])
        ):
            yield finding
        elif written.day:
            yield from [finding] * _repeats(written, f"{finding.period.label} {finding.period.end}")
        elif (
            states(written, finding)
            and _sign_agrees(written, around, finding)
            and not of_another(finding, text, shown)
            and not called_another(finding, text, around[0])
        ):
            yield finding


def states(written: Written, finding: Finding) -> bool:
    """Whether it is the finding's size, in its unit and currency, rightly rounded and not too coarsely."""
    kinds, worth = WRITTEN_AS.get(finding.unit, (set(), 0))
    if written.kind not in kinds or not isinstance(finding.value, float):
        return False
    if written.currency and finding.currency and written.currency != finding.currency.upper():
        return False
    size = abs(finding.value) * worth
    error = abs(written.size - size)
    return error <= written.step * 0.501 + size * 1e-12 and error <= max(
        size * 0.05, 0.005 * (written.kind != "money" and size < 1)
    )


def _sign_agrees(written: Written, around: tuple[str, str], finding: Finding) -> bool:
    value = float(finding.value)
    if written.sign or not (finding.change or value < 0):
        return written.sign * value >= 0
    # The word right after it, as in "a 5% drop", or else the last one before it.
    word = SIGN_WORDS.match(around[1].lstrip()) or next(reversed(list(SIGN_WORDS.finditer(around[0]))), None)
    return bool(word and word["down"]) == (value < 0)


def _repeats(written: Written, text: str) -> bool:
    for other in read_figures(text):
        if written.day or other.day:
            if written.day and other.day and written.day.covers(other.day):
                return True
        elif abs(written.size - other.size) <= 1e-9 * other.size and (
            written.kind == other.kind or other.kind == "plain"
        ):
            return True
    return False


def _is_no_amount(written: Written, shown: Shown) -> bool:
    in_names = " ".join(f"{finding.entity.title} {finding.label}" for finding in shown.findings)
    sentences_of_code = " ".join(item for item in shown.items if isinstance(item, str))
    is_small = written.text.isdigit() and written.size <= SMALL_COUNT
    return is_small or (written.kind in ("plain", "date") and _repeats(written, f"{in_names} {sentences_of_code}"))
