"""Leads: names that a passage brings in and the question lacks. Following them finds one document through another."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from copilot.evidence.figures import MONTH
from copilot.material.chunks import sentences
from copilot.material.links import links_in
from copilot.material.relevance import STOP_WORDS, Lexicon

_WORD = r"[^\W_a-z\d][\w&]*(?:[-/.'’](?!s\b)\w+)*"
# A name may hold a particle, and a code a number: "Bank of Tessaly", "Ana de Ruiz", "Line 4", "PX-4410".
_NAME = re.compile(rf"(?<![\w.]){_WORD}(?: (?:(?:&|of|de|du|van|von|der|al) )?{_WORD})*(?: \d{{1,3}}\b(?![.,]\d|%))?")
_NO_NAME = re.compile(rf"(?:{MONTH}|\w+day|Q[1-4]|FY ?\d*|Dr|Mr|Mrs|Ms|Prof|USD|EUR|GBP|page)(?: \d+)?")


@dataclass(frozen=True)
class Lead:
    name: str
    sentence: str  # in which it stands
    sure: bool  # False where a capital proves nothing: in a heading, or for one word that opens a sentence


def leads_in(quote: str, headings: str, question: str) -> list[Lead]:
    for link in links_in(quote):
        quote = quote.replace(link, "")
    found: dict[str, Lead] = {}
    for start, end in sentences(quote):
        sentence = " ".join(quote[start:end].split())
        for name, opens in _names(sentence):
            if name not in found or not found[name].sure:
                found[name] = Lead(name, sentence, sure=not (opens and name.isalpha()))
    for name, _ in _names(headings):
        found.setdefault(name, Lead(name, f"{name}: {quote}", sure=False))
    asked = Lexicon([question])
    return [lead for lead in found.values() if _is_new(lead.name, asked, question)]


def unmet(question: str, sentence: str) -> str:
    """The question's words that the sentence does not account for: what is still to be found out."""
    said = Lexicon([sentence])
    words = [word for word in re.findall(r"[^\W_]+", question) if word.lower() not in STOP_WORDS]
    return " ".join(word for word in words if not said.coverage(word).any())


def _names(text: str) -> Iterator[tuple[str, bool]]:
    """Each with whether it opens the text."""
    for match in _NAME.finditer(text):
        words = match[0].split()
        while words and (words[0].lower() in STOP_WORDS or not words[0][0].isupper() or _NO_NAME.fullmatch(words[0])):
            words.pop(0)
        name = " ".join(words)
        if len(name) > 2 and not _NO_NAME.fullmatch(name):
            yield name, name == match[0] and not re.search(r"\w", text[: match.start()])


def _is_new(name: str, asked: Lexicon, question: str) -> bool:
    """ "Orvane Foods" is no news to a question about Orvane, but "Project Heron" is to one about a project."""
    first = name.split()[0]
    named = re.search(rf"(?<!\w){re.escape(first)}(?! ?[A-Z\d])\b", question)
    return not named and asked.coverage(name)[0] < 0.999
