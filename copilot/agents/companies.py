"""Which companies a text names. A model may propose a ticker; only data confirms it."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from copilot.agents import wording
from copilot.agents.directory import Directory, Listing, name_words, short_name
from copilot.agents.need import entity_pattern, read_need, unslashed, without_group, without_provider
from copilot.agents.run import Run
from copilot.evidence.findings import Entity
from copilot.evidence.periods import blank
from copilot.evidence.vocabulary import mentions
from tools_index.spec import ToolError

TOKEN = re.compile(r"[$^]?[^\W_]+(?:[&.\-=/][^\W_]+|['’](?!s\b)[^\W_]+)*(?P<owns>['’]s?(?!\w))?|&")
TICKER = re.compile(r"\$?(\^?[A-Z]{1,6}(?:[.\-/=][A-Z]{1,3})?|[A-Z0-9&\-]{1,12}\.[A-Z]{1,2})")
PAIRING = r" (?:and|or|vs\.?|versus) "
LONGEST_NAME = 6  # words
WELL_KNOWN = 5e9  # market cap from which a company is recognised in lower case too
MOST_DOUBTS = 4  # a word that starts more names than this, as "First" does, names none


@dataclass
class Named:
    """What a text's names turned out to be."""

    companies: list[Entity] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    doubts: dict[str, list[Entity]] = field(default_factory=dict)  # a name, and the companies that it may mean
    implied: list[Entity] = field(default_factory=list)  # described rather than named
    slips: dict[str, Entity] = field(default_factory=dict)  # a misspelt name, and the company nearest to it
    outage: str | None = None  # why no list of companies could be had

    @property
    def assumptions(self) -> list[str]:
        implied = ", ".join(entity.title for entity in self.implied)
        told = [f"The question is taken to be about {implied}."] * bool(implied)
        told += [f"“{name}” is taken to mean {entity.title}." for name, entity in self.slips.items()]
        return told + [
            f"“{name}” is taken to mean {first.title}, not {' or '.join(other.title for other in others)}."
            for name, (first, *others) in self.doubts.items()
        ]

    @property
    def gaps(self) -> list[str]:
        cause = f"could not be looked up: {self.outage}" if self.outage else "matches no listed company."
        return [f"“{name}” {cause} If it is one, give its ticker." for name in self.unknown]


async def _rows(run: Run, tool: str, arguments: dict[str, Any]) -> list[dict[str, Any]]:
    """Straight from the executor: lists that only serve to identify a company are no evidence of the run."""
    rows = (await (await run.services.executor()).call(tool, arguments)).rows
    wanted = ["symbol", "name", "market_cap", "country", "currency", "long_description"]
    return list(rows.select([column for column in wanted if column in rows.column_names]).to_pylist())


async def directory(run: Run) -> Directory:
    """Raises ToolError."""
    if run.services.directory is None:
        try:
            rows = await _rows(run, "equity.screener", {})
        except ToolError:
            rows = await _rows(run, "equity.search", {"query": ""})
        run.services.directory = run.services.directory or await asyncio.to_thread(Directory, rows)
    return run.services.directory


async def identify(run: Run, text: str, proposed: Mapping[str, str] | None = None) -> Named:
    """The text's companies, those that the run knows already included. `proposed` maps names to a model's tickers."""
    named, proposed = Named(), {name.lower(): ticker.upper() for name, ticker in (proposed or {}).items()}
    rest = without_group(without_provider(unslashed(text))[1])[1]
    for entity in run.companies:
        for found in entity_pattern(entity).finditer(rest):
            named.companies.append(entity)
            rest = blank(rest, *found.span())
    loose = {word.lower() for word in read_need(rest, [], run.today).unexplained}
    tokens = list(TOKEN.finditer(rest))
    if any(_is_candidate(token, rest, loose) for token in tokens):
        try:
            listed = await directory(run)
        except ToolError as error:
            listed, named.outage = Directory([]), str(error)
        await _Scan(run, listed, rest, tokens, loose, proposed, named).read()
    named.companies = merged(named.companies)
    return named


def merged(entities: Sequence[Entity]) -> list[Entity]:
    """One entity for each ticker, with all that it was called."""
    found: dict[str, Entity] = {}
    for entity in entities:
        known = found.setdefault(entity.symbol, entity)
        found[entity.symbol] = known.model_copy(
            update={"aliases": tuple(dict.fromkeys(known.aliases + entity.aliases))}
        )
    return list(found.values())


def _bare(token: re.Match[str]) -> str:
    return token[0].removesuffix(token["owns"] or "")


def _opens_sentence(token: re.Match[str], text: str) -> bool:
    return re.search(r"(?:^|[.?!:]\s)\W*$", text[: token.start()].replace("·", "x")) is not None


def _is_candidate(token: re.Match[str], text: str, loose: set[str]) -> bool:
    """Whether the word, alone, could be a name: it is unexplained, or written as only a name would be."""
    word = _bare(token)
    if word in wording.words("abbreviations"):
        return False
    if any(part in loose for part in re.findall(r"[\w&\-]+", word.lower())):
        return True
    if mentions(word) or not word[0].isupper() or any(map(str.isdigit, word)):
        return word.startswith("$") and word[1:2].isalpha()
    if word.lower() in wording.words("filler"):
        return word.isupper() and not text.isupper() and len(word) > 1
    inside_term = any(mention.start <= token.start() < mention.end for mention in mentions(text))
    return not inside_term and bool(token["owns"] or (mentions(word, hints=True) and not _opens_sentence(token, text)))


@dataclass
class _Scan:
    run: Run
    listed: Directory
    text: str
    tokens: list[re.Match[str]]
    loose: set[str]
    proposed: dict[str, str]
    named: Named

    async def read(self) -> None:
        position, doubtful = 0, []
        while position < len(self.tokens):
            length = self._capitalised_run(position)
            taken = self._long_name(position, max(length, 2))
            if not taken and length:
                taken = length
                await self._proper_name(position, length)
            elif not taken and self._candidate(position):
                doubtful.append(self.tokens[position])
            position += taken or 1
        any_proper = bool(self.named.companies or self.named.unknown)
        for token in doubtful:
            await self._plain_word(token, any_proper)

    def _candidate(self, position: int) -> bool:
        return _is_candidate(self.tokens[position], self.text, self.loose)

    def _words(self, position: int, length: int) -> str:
        last = self.tokens[position + length - 1]
        return self.text[self.tokens[position].start() : last.start() + len(_bare(last))]

    def _joined(self, position: int) -> bool:
        """Whether a name can go on from the previous token to this one."""
        before, token = self.tokens[position - 1], self.tokens[position]
        between = self.text[before.end() : token.start()].strip()
        # A stop ends the sentence, unless it follows an initial or "St".
        return (not between or (between == "." and len(before[0].rpartition(".")[2]) <= 2)) and not before["owns"]

    def _capitalised_run(self, position: int) -> int:
        """How many words in a row, from here, look like one proper name."""
        end = position
        while end < len(self.tokens) and (end == position or self._joined(end)):
            word = _bare(self.tokens[end])
            proper = word != word.lower() and self._candidate(end)
            if not proper or (end > position and any(map(TICKER.fullmatch, [word, self._words(position, 1)]))):
                break
            end += 1
        return end - position

    def _long_name(self, position: int, shortest: int) -> int:
        """Takes a listed name of several words, which may hold common ones, as "Bank of …" does."""
        end = position + 1
        while end < min(position + LONGEST_NAME, len(self.tokens)) and self._joined(end):
            end += 1
        for length in range(end - position, shortest - 1, -1):
            words = self._words(position, length)
            first, last = words.split()[0], words.split()[-1]
            if not name_words(first) or last.lower() in ("and", "&", "the", "new") or len(name_words(words)) < 2:
                continue
            telling = any(self._candidate(at) for at in range(position, position + length))
            whole = self.listed.is_whole_name(words)
            if (telling and (whole or self._candidate(position + length - 1))) or (whole and words.istitle()):
                found = self.listed.by_name(words)
                if found and (words != words.lower() or found[0].size >= WELL_KNOWN or not found[0].size):
                    self._accept(words, found)
                    return length
        return 0

    async def _proper_name(self, position: int, length: int) -> None:
        token, name = self.tokens[position], self._words(position, length)
        ticker = TICKER.fullmatch(name)
        if ticker and (listing := self.listed.by_ticker(ticker[1])):
            return self._accept(name, [listing])
        if not self.listed.may_be_name(name):
            return None
        found = self._by_name(name, self.tokens[position + length - 1])
        # The first word of a sentence has its capital anyway.
        plain = length == 1 and not ticker and not token["owns"] and _opens_sentence(token, self.text)
        minor = plain and found and 0 < found[0].size < WELL_KNOWN and name.lower() not in self.proposed
        if found and len(found) <= MOST_DOUBTS and not minor and not (ticker and len(name) < 5):
            return self._accept(name, found)
        if ticker:
            return self._accept(name, [await self._profiled(ticker[1])])
        if listing := await self._confirmed(name) or await self._searched(name, plain):
            return self._accept(name, [listing])
        if length > 1 and _opens_sentence(token, self.text) and name.lower() not in self.proposed:
            rest = self._words(position + 1, length - 1)
            if (found := self.listed.by_name(rest)) and self.listed.is_whole_name(rest):
                return self._accept(rest, found)
        if listing := self.listed.misspelt(name, WELL_KNOWN):
            self.named.slips[name] = listing.entity()
            return self._accept(name, [listing])
        if not plain or name.lower() in self.proposed:
            self.named.unknown.append(name)
        return None

    def _by_name(self, name: str, last: re.Match[str]) -> list[Listing]:
        """What looks like a possessive may be the end of the name itself."""
        owning = f"{name}s"
        return self.listed.by_name(owning if last["owns"] and self.listed.is_whole_name(owning) else name)

    async def _plain_word(self, token: re.Match[str], any_proper: bool) -> None:
        """A word in lower case counts where it owns something, a model proposed it, or nothing has a capital."""
        word = _bare(token)
        proposed = word in self.proposed or word.upper() in self.proposed.values()
        # In "acme and Bolt" it stands where another company would.
        before, after = self.text[: token.start()], self.text[token.end() :]
        other, joint = ("[A-Z·]", PAIRING) if any_proper else (".", f"(?:, |{PAIRING})")
        paired = re.search(rf"{other}\S*{joint}$", before) or re.match(rf"{joint}{other}", after)
        if (any_proper and not (token["owns"] or proposed or paired)) or not self.listed.may_be_name(word):
            return None
        by_ticker = [listing for listing in [self.listed.by_ticker(word)] if listing and len(word) > 1]
        # Many a common word is a ticker as well.
        by_ticker *= bool(token["owns"] or proposed or paired or not self._names_one_plainly())
        unmarked = self.listed.by_name(word[:-1]) if word.endswith("s") and self.listed.is_whole_name(word[:-1]) else []
        for found in (self._by_name(word, token), by_ticker, unmarked):
            if len(found) == 1 and (found[0].size >= WELL_KNOWN or proposed):
                return self._accept(word, found)
        if listing := await self._confirmed(word):
            self._accept(word, [listing])
        elif word.upper() in self.proposed.values() and len(word) <= 5:
            self._accept(word, [await self._profiled(word.upper())])
        elif token["owns"]:
            self.named.unknown.append(word)
        return None

    def _names_one_plainly(self) -> bool:
        found = (self.listed.by_name(word) for word in self.loose if self.listed.is_whole_name(word))
        return any(listing.size >= WELL_KNOWN for listings in found for listing in listings)

    def _accept(self, name: str, found: list[Listing]) -> None:
        entities = [listing.entity(*{name} - {listing.name, listing.symbol}) for listing in found]
        self.named.companies.append(entities[0])
        if len(entities) > 1:
            self.named.doubts[name] = entities

    async def _profile(self, ticker: str) -> dict[str, Any]:
        try:
            return (await _rows(self.run, "equity.profile", {"symbol": ticker}))[0]
        except ToolError:
            return {}

    async def _profiled(self, ticker: str) -> Listing:
        """A ticker outside the list, as a fund's or a foreign one is, stays exactly as it was written."""
        profile = await self._profile(ticker)
        return Listing(ticker, short_name(profile.get("name") or ticker), currency=profile.get("currency"))

    async def _confirmed(self, name: str) -> Listing | None:
        """A brand or former name: the profile of the ticker that a model proposed must mention it."""
        # The model may have put the company's own name in the brand's place.
        renamed = [ticker for said, ticker in self.proposed.items() if said not in self.text.lower() and name.istitle()]
        found = {entity.symbol for entity in [*self.run.companies, *self.named.companies]}
        own = self.proposed.get(name.lower())
        for ticker in filter(TICKER.fullmatch, [own] if own else [t for t in renamed if t not in found]):
            profile = await self._profile(ticker)
            if re.search(rf"(?i)\b{re.escape(name)}\b", f"{profile.get('name')} {profile.get('long_description')}"):
                return self.listed.by_ticker(ticker) or await self._profiled(ticker)
        return None

    async def _searched(self, name: str, plain: bool) -> Listing | None:
        """Funds and companies traded over the counter are in no exchange's list, but a search finds them."""
        try:
            rows = [] if plain else await _rows(self.run, "equity.search", {"query": name})
        except ToolError:
            return None
        found = Directory(rows).by_name(name)
        return found[0] if len(found) == 1 else None
