"""Statements from texts are audited like figures: each cites its passage, with the words that it rests on.

A citation shows where a sentence's words and names come from. It does not prove the sentence.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from copilot.check.prose import Prose
from copilot.check.shown import Shown
from copilot.evidence.findings import Finding
from copilot.evidence.formatting import statement
from copilot.evidence.sources import Passage
from copilot.material.chunks import sentences
from copilot.material.passages import LONGEST_SENTENCE, content_of, words_of

MARK = "[no source]"
MOST_BOUND = 2  # passages that code gives to a sentence which cites none
BOUND_SHARE = 0.5  # of its words that they must hold
CITED_SHARE = 0.25  # or two words, where the writer names the passage
CLAIM_WORDS = 5  # a shorter sentence only joins others
_REFERENCES = re.compile(r" ?[(\[]?(?:\{+r\d+\}+[,; ]*)*\{+r\d+\}+[)\]]?")
_NAME = re.compile(r"(?<![\w-])[A-Z][a-z]{2,}(?![\w-])")
_ENDING = re.compile(r"(?:[.!?:;]\**|\s*\|)?\s*$")

Cited = tuple[Finding, Passage]


def passages_of(shown: Shown) -> dict[str, Cited]:
    named = shown.named.items()
    return {n: (f, f.source) for n, f in named if isinstance(f, Finding) and isinstance(f.source, Passage)}


def tidied(draft: str, shown: Shown) -> str:
    """Citations are code's to write, and a reference after a full stop belongs to the sentence before it."""
    passages = passages_of(shown)
    for _, source in passages.values():
        draft = draft.replace(f" ({source.place})", "")

    def moved(found: re.Match[str]) -> str:
        return found[2] + found[1] if set(re.findall(r"r\d+", found[2])) <= passages.keys() else found[0]

    return re.sub(rf"([.!?])({_REFERENCES.pattern})", moved, draft.replace(MARK, "")) if passages else draft


@dataclass
class Claim:
    """One sentence of a draft, without its references to passages."""

    text: str
    cited: list[Cited] = field(default_factory=list)
    fault: str = ""
    unfounded: bool = False  # which is no fault in a sentence that states a result

    @property
    def evidence(self) -> list[Finding]:
        """Each sentence of its passages, the likeliest first: a figure that it types must stand in one."""
        own = content_of(self.text)
        found = [
            _quoting(finding, source, source.whole[start:end])
            for finding, source in self.cited
            for start, end in sentences(source.whole, LONGEST_SENTENCE)
        ]
        return sorted(found, key=lambda finding: -len(own & content_of(str(finding.value))))

    def close(self, prose: Prose, used: list[object]) -> list[str]:
        """Adds the citations, or the mark, before the sentence's full stop. Gives its faults."""
        fault = self.fault or "No passage says this. Cite the one that does, or leave it out." * (
            self.unfounded and not used
        )
        if not fault and not self.cited:
            return []
        end = max([_ENDING.search(prose.text).start(), *(figure.end for figure in prose.figures)])  # type: ignore[union-attr]
        prose.text, ending = prose.text[:end] + " ", prose.text[end:]
        if fault:
            prose.cite(MARK, None)
            prose.plain(ending)
            return [fault]
        places: dict[str, Finding] = {}  # of two passages on one page, the one that says most of it
        for finding in self.evidence:
            places.setdefault(finding.source.place, finding)  # type: ignore[union-attr]
        for number, place in enumerate(dict.fromkeys(source.place for _, source in self.cited)):
            prose.plain("; " if number else "(")
            prose.cite(place, places[place])
        prose.plain(f"){ending}")
        used += [finding for finding, _ in self.cited]
        return []


def claim_in(text: str, shown: Shown, fits: Callable[[Finding], bool]) -> Claim:
    """`fits` says whether a passage is of the company that the sentence names."""
    if not (passages := passages_of(shown)):
        return Claim(text)
    cited: list[Cited] = []

    def taken(found: re.Match[str]) -> str:
        names = re.findall(r"r\d+", found[0])
        cited.extend(passages[name] for name in names if name in passages)
        if all(name in passages for name in names) and (found[0].strip()[0] in "([") == (found[0][-1] in ")]"):
            return ""
        return re.sub(r"[,; ]*\{+(r\d+)\}+", lambda one: "" if one[1] in passages else one[0], found[0])

    text = _REFERENCES.sub(taken, text).strip()
    if text.startswith("#") or not re.search(r"\w", text):
        return Claim(text)
    others = [statement(each) for each in shown.findings if not isinstance(each.source, Passage)]
    given = content_of(" ".join([shown.question, *others, *(company.title for company in shown.companies)]))
    words = {word for word in content_of(re.sub(r"\{+\w+\}+", "", text)) if not word.isdigit() or len(word) > 2}
    if wrong := next((source for finding, source in cited if not fits(finding)), None):
        return Claim(text, fault=f"{wrong.title} is of another company than the sentence names.")
    if cited:
        shared = words & _content(cited, titled=False)
        if len(shared) < min(2, CITED_SHARE * len(words)):
            return Claim(text, fault="The passage that it cites does not say this.")
        return Claim(text, cited, _foreign(text, cited, given))
    fitting = [each for each in passages.values() if fits(each[0])]
    if bound := _bound(words - given or words, fitting):
        return Claim(text, bound, _foreign(text, bound, given, opening=True))
    known = words & (given | _content(fitting))
    unfounded = len(words) >= CLAIM_WORDS and len(known) < BOUND_SHARE * len(words)
    unfounded |= bool(_foreign(text, fitting, given, opening=True))
    return Claim(text, [], _foreign(text, fitting, given), unfounded)


def _content(cited: list[Cited], *, titled: bool = True) -> set[str]:
    found = content_of(" ".join(f"{source.whole} {source.shown}" for _, source in cited))
    owners = content_of(" ".join(finding.entity.title for finding, _ in cited))
    return found | owners if titled else found - owners


def _bound(words: set[str], passages: list[Cited]) -> list[Cited]:
    """The passages that hold most of the words, if they hold enough."""
    bound, left = list[Cited](), set(words)
    while passages and len(bound) < MOST_BOUND:
        best = max(passages, key=lambda each: len(left & _content([each], titled=False)))
        if len(held := left & _content([best], titled=False)) < (2 if bound or len(words) > 1 else 1):
            break
        bound.append(best)
        left -= held
    return bound * (len(left) <= (1 - BOUND_SHARE) * len(words))


def _foreign(text: str, cited: list[Cited], given: set[str], *, opening: bool = False) -> str:
    """A name or a quotation that the passages lack. Only with `opening` may a sentence's first word be a name."""
    known = given | _content(cited)
    spelled = " ".join(words_of(" ".join(f"{source.whole} {source.shown}" for _, source in cited)))
    for quotation in re.findall(r'[“"]([^“”"]+)[”"]', text):
        for part in map(words_of, re.split(r"…|\.\.\.|\[[^\]]*\]", quotation)):
            if len(part) >= CLAIM_WORDS and " ".join(part) not in spelled:
                return "The quotation does not stand in the passage, word for word."
    plain = re.sub(r"^\W*\*\*[^*]*(?::\*\*|\*\*:)", "", text)  # a label in bold
    for name in _NAME.finditer(plain):
        opens = not re.search(r"[^\W_][^:|“\"]*$", plain[: name.start()])
        if content_of(name[0]) - known and (not opens or (opening and plain[name.end() :][:1] == " ")):
            return f"No passage that it cites names {name[0]}."
    return ""


def _quoting(finding: Finding, source: Passage, words: str) -> Finding:
    return finding.model_copy(update={"value": words, "source": source.model_copy(update={"quote": words})})
