"""Listed companies by ticker and by name, from the vendor's own list."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from copilot.evidence.findings import Entity

_SECURITY = re.compile(
    r"(?i)[\s,]+(?:\(|(?:new )?common (?:stock|shares?|units)|class [a-c]\b|series [a-c]\b|ordinary shares?|"
    r"capital stock|american deposit|sponsored ad|ad[rs]s?\b|depositary|subordinate voting|registered shares).*"
)
_NOT_A_SHARE = re.compile(r"(?i)\b(warrants?|rights?|preferred|notes? due|debentures?|\d%)")
_RECEIPT = re.compile(r"(?i:american deposit[ao]ry)|\bAD[RS]s?\b")
_WORD = re.compile(r"[a-z0-9]+")
# Endings of listed names that nobody says.
LEGAL_FORMS = {
    *("inc", "incorporated", "corp", "corporation", "co", "company", "companies", "ltd", "limited", "plc", "llc", "lp"),
    *("nv", "sa", "ag", "se", "ab", "asa", "spa", "holdings", "holding", "group", "com", "new", "the", "and"),
}
DOMINANT = 8  # times the next company's market cap: beyond that, a shared name is no real doubt


class Listing(NamedTuple):
    symbol: str
    name: str
    size: float = 0.0  # market cap, where the list has it
    country: str = ""
    currency: str | None = None

    def entity(self, *aliases: str) -> Entity:
        return Entity(symbol=self.symbol, name=self.name, aliases=aliases, currency=self.currency)


def short_name(listed: str) -> str:
    """ "Acme Tools Inc. Class A Common Stock" is "Acme Tools"."""
    words = _SECURITY.sub("", listed).replace(",", " ").split()
    while len(words) > 1 and _is_legal_form(words[-1]):
        words.pop()
    return " ".join(words).removesuffix(".com").removeprefix("The ")


@lru_cache(maxsize=1024)
def _is_legal_form(word: str) -> bool:
    letters = re.sub(r"\W", "", word.lower())
    return not letters or letters in LEGAL_FORMS


def name_words(name: str) -> tuple[str, ...]:
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    return tuple([word for word in _WORD.findall(plain.replace("'", "")) if word not in LEGAL_FORMS])


def ticker_key(symbol: str) -> str:
    """Vendors write one share class as X.B, X-B or X/B."""
    return symbol.upper().replace(".", "-").replace("/", "-")


class Directory:
    def __init__(self, rows: Iterable[Mapping[str, Any]]) -> None:
        self._by_ticker: dict[str, Listing] = {}
        self._whole: dict[str, list[Listing]] = defaultdict(list)
        self._start: dict[str, list[Listing]] = defaultdict(list)
        self._end: dict[str, list[Listing]] = defaultdict(list)
        for row in sorted(rows, key=lambda row: (-(row.get("market_cap") or 0), len(row["symbol"] or ""))):
            if row["symbol"] and row.get("name"):
                self._add(row)

    def _add(self, row: Mapping[str, Any]) -> None:
        name, symbol = short_name(row["name"]), row["symbol"].strip().replace("/", "-")
        # A foreign company's currency is left for its quote to say.
        domestic = "." not in symbol and row.get("country") in (None, "", "United States")
        domestic = domestic and not _RECEIPT.search(row["name"])
        currency = row.get("currency") or ("USD" if domestic else None)
        listing = Listing(symbol, name, row.get("market_cap") or 0.0, row.get("country") or "", currency)
        self._by_ticker[ticker_key(symbol)] = listing
        words = name_words(name)
        if not words or _NOT_A_SHARE.search(row["name"]):
            return
        # Without spaces, since people run names together and split them apart.
        self._whole["".join(words)].append(listing)
        for count in range(1, len(words)):
            self._start["".join(words[:count])].append(listing)
            self._end["".join(words[count:])].append(listing)
        if "&" in name and len(words) == 2:
            self._end[f"{words[0][0]}&{words[1][0]}"].append(listing)

    def by_ticker(self, symbol: str) -> Listing | None:
        return self._by_ticker.get(ticker_key(symbol))

    def by_name(self, name: str) -> list[Listing]:
        """The companies that the name may mean, the likeliest first; more than one only where that is in doubt."""
        key = name.lower() if re.fullmatch(r"\w&\w", name) else "".join(name_words(name))
        whole = self._whole.get(key, [])
        partly = sorted([*self._start.get(key, []), *self._end.get(key, [])], key=lambda listing: -listing.size)
        if whole and not (partly and partly[0].size > DOMINANT * whole[0].size > 0):
            return whole[:1]
        # Of one company's share classes, the largest stands for it.
        classes = {listing.name: listing for listing in reversed(partly)}
        found = sorted(classes.values(), key=lambda listing: -listing.size)[:5]
        return [listing for listing in found if listing.size * DOMINANT >= found[0].size]

    def misspelt(self, name: str, least_size: float) -> Listing | None:
        """The one large company whose name differs by a slip of the hand."""
        key = "".join(name_words(name))
        if len(key) < 5:
            return None
        large = [known for known, (first, *_) in self._whole.items() if first.size >= least_size and known[0] == key[0]]
        near = [known for known in large if _is_slip(key, known)]
        return self._whole[near[0]][0] if len(near) == 1 else None


def _is_slip(word: str, meant: str) -> bool:
    """One letter off, or two swapped. Another first letter or ending more often makes another word."""
    from rapidfuzz.distance import OSA

    alike = word[0] == meant[0] and (word[-1] == meant[-1] or (len(word) > 6 and meant.startswith(word)))
    return alike and OSA.distance(word, meant, score_cutoff=1) == 1
