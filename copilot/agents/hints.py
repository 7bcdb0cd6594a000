"""The measures, definitions and worked examples nearest to a question, so that the prompt need not hold all."""

import hashlib
import io
import re
import tomllib
from collections import Counter
from collections.abc import Set
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

import numpy as np

from copilot.market.measures import Measure, measures
from copilot.material.passages import content_of
from copilot.models.profiles import Profile
from copilot.worksheet.manual import entry
from copilot.worksheet.registry import KEPT, MEASURES, functions
from tools_index.embedding import Embedder
from tools_index.home import private_folder

Example = tuple[str, str]  # a question and its worksheet
NAMED = 0.25  # added to the likeness of a function that the question names: the embedder hears little in a term of art


@dataclass(frozen=True)
class Hints:
    fixed: list[Example]  # the same for every question, so they belong to the cached prefix
    examples: list[Example]  # the nearest last
    functions: list[str]


@cache
def examples() -> dict[str, list[Example]]:
    found: dict[str, list[Example]] = {"fixed": [], "retrieved": [], "documents": [], "leads": []}
    for file in sorted((files("copilot.agents") / "examples").iterdir(), key=lambda file: file.name):
        for kind, pairs in tomllib.loads(file.read_text(encoding="utf-8")).items():
            found[kind] += [(question, sheet.strip()) for question, sheet in pairs.items()]
    return found


def hints_for(question: str, embedder: Embedder, home: Path, profile: Profile, material: Set[str]) -> Hints:
    """`material` holds "data" and "docs" where the user gave such files. What reads them then gets half the room."""
    fixed, count = examples()["fixed"], profile.examples
    pool = [*fixed, *examples()["retrieved"]]
    names = [(name, term) for name, each in measures().items() for term in _names_of(each)]
    defined = [
        each for each in functions().values() if not each.core and each.group != MEASURES and each.name not in KEPT
    ]
    question, asked = _bare(question), [_bare(*example) for example in pool]
    texts = [*asked, *(term for _, term in names)]
    texts += [f"{each.name.replace('_', ' ')}: {each.doc}" for each in defined]
    texts += map(_form, asked)
    # A measure is named in a few of the question's words, so each short run of them is compared too.
    words = question.split()[:60]
    runs = [" ".join(words[start : start + length]) for length in (1, 3) for start in range(len(words) - length + 1)]
    likeness = embedder.embed_queries([_form(question), question, *runs]) @ _vectors(texts, embedder, home).T
    in_form, whole, best = likeness[0, -len(pool) :], likeness[1], likeness[1:].max(axis=0)
    of_measures, of_defined = slice(len(pool), len(pool) + len(names)), slice(len(pool) + len(names), -len(pool))
    nearest = dict.fromkeys(names[at][0] for at in np.argsort(-(best + whole / 2)[of_measures])[: 6 * count])

    def pick(scores: np.ndarray, needs: list[set[str]], most: int) -> list[int]:
        usable = [at for at in np.argsort(-scores) if needs[at] <= material]
        return list(dict.fromkeys([*[at for at in usable if needs[at]][: (most + 1) // 2], *usable]))[:most]

    chosen = [functions()[name] for name in list(nearest)[:count]]
    named, calls = _named_in(question), [re.findall(r"(\w+)\(", sheet) for _, sheet in pool]
    scores = (best + whole)[of_defined] + [named[each.name] for each in defined]
    picked = pick(scores, [_needs([each.name]) for each in defined], max(count - 2, 1))
    scores = whole[: len(pool)] + [max(named.get(name, 0) for name in called) / 2 for called in calls]
    if profile.replans:
        scores[: len(fixed)] = -np.inf
    else:  # A small model copies the last example. So form counts for more than topic, and a fixed one may come again.
        scores += (in_form - whole[: len(pool)]) * 2 / 3
    shown = pick(scores, list(map(_needs, calls)), count)
    entries = map(entry, [*chosen, *(defined[at] for at in picked)])
    return Hints(fixed, [pool[at] for at in reversed(shown)], list(entries))


def _names_of(measure: Measure) -> tuple[str, ...]:
    return (measure.label.replace("{} ", ""), *measure.terms)


def _bare(question: str, sheet: str = "") -> str:
    """Without numbers and an example's own names, by which unlike questions would seem alike."""
    for name in re.findall(r'"([A-Z][\w ]*)"', sheet):
        question = re.sub(rf"\b{name}(?:'s?)?", "", question)
    return " ".join(re.sub(r"\$?\d[\d.,-]*", " ", question).split()) or question


def _form(question: str) -> str:
    """Without its measures and names. An example should do what the question does, whatever it does it to."""
    unnamed = re.sub(r"\b[A-Z]\w*'s?(?!\w)|(?<!^)(?<![.?!] )\b[A-Z][\w&]*", "", _terms().sub("figure", question))
    return " ".join(unnamed.split()) or question


@cache
def _terms() -> re.Pattern[str]:
    """Of the measures that are all used alike. Prices, targets and yields have examples of their own."""
    alike = [each for each in measures().values() if all(place.shape == "statement" for place, _ in each.places)]
    alike += [each for each in measures().values() if each.unit == "ratio"]
    terms = {term for each in alike for term in _names_of(each)}
    return re.compile(rf"\b(?:{'|'.join(map(re.escape, sorted(terms, key=len, reverse=True)))})s?\b", re.IGNORECASE)


def _named_in(question: str) -> dict[str, float]:
    """For each function outside the core, how far the question has the rarer words of its name."""
    words = {name: content_of(name.replace("_", " ")) for name in functions()}
    uses, own = Counter(word for name in words.values() for word in name), content_of(question)
    return {
        name: NAMED * min(sum(1 / uses[word] for word in held) * len(held) / max(len(words[name]), 1), 1)
        for name, held in ((name, words[name] & own) for name, each in functions().items() if not each.core)
    }


def _needs(names: list[str]) -> set[str]:
    return {functions()[name].reads for name in names if name in functions()} - {""}


def _vectors(texts: list[str], embedder: Embedder, home: Path) -> np.ndarray:
    """Kept on disk under the hash of what was embedded, since it takes a second or two."""
    name = hashlib.sha256("\n".join([embedder.name, *texts]).encode()).hexdigest()[:24]
    file = home / "index" / f"hints-1-{name}.npy"
    with suppress(OSError, ValueError, EOFError):
        return np.asarray(np.load(file))
    vectors, packed = embedder.embed_queries(texts), io.BytesIO()
    np.save(packed, vectors)
    with suppress(OSError):
        for old in private_folder(file.parent).glob("hints-*.npy"):
            old.unlink()
        file.write_bytes(packed.getvalue())
    return vectors
