"""What a column's header says: its name in SQL, and what it holds."""

from __future__ import annotations

import re
import unicodedata

from copilot.material.spellings import CURRENCIES, CURRENCY

SQL_RESERVED = frozenset(
    re.findall(
        r"\w+",
        """all analyse analyze and anti any array as asc asof asymmetric at authorization binary both by case cast
        check collate collation column columns concurrently constraint create cross default deferrable desc
        describe distinct do else end except false fetch for foreign freeze from full generated glob group
        having ilike in initially inner intersect into is isnull join lambda lateral leading left like limit
        map natural not notnull null offset on only or order outer overlaps pivot pivot_longer pivot_wider
        placing positional primary qualify references returning right select semi show similar some struct
        summarize symmetric table tablesample then to trailing true try_cast tuple union unique unpack
        unpivot using variadic verbose when where window with""",
    )
)
SIGNS_IN_WORDS = {"%": " pct ", "#": " number ", "&": " and ", "ß": "ss"}

# These are matched against a column's SQL name.
IDENTIFIER = re.compile(r"(^|_)(symbol|ticker|cusip|isin|sedol|wkn|zip|postcode|phone)s?$")
KEY = re.compile(r"(^|_)(id|code|number|no|account|reference|security|stock|holding|name)$")
DATED = re.compile(r"(^|_)(?<!to_)(date|datum|fecha|as_of|expiry|expiration|dated)$|^date_|(ed|bought|sold|paid)_on$")
PERHAPS_DATED = re.compile(r"bought|sold|purchased|acquired|opened|closed|settled|traded|maturity|due|day|month")
PER_SHARE = re.compile(r"(^|_)(price|close|open|high|low|last|bid|ask|nav|eps|kurs|preis|prix|per_share)(_|$)")
PERCENT = re.compile(r"(^|_)(pct|percent|percentage)(_|$)")
# Against a header or a title as it is written.
SCALED = re.compile(
    r"(?i)(?<![a-z])(thousands?|millions?|billions?|mio|mrd|tsd|mm|mn|bn|[kmt](?:usd|eur)|(?:usd|eur|gbp)[kmb])"
    r"(?![a-z])|(?<![\d,.])000s?\b|(?:[$€£(]|usd|eur|gbp)[ _]?[kmb](?![a-z&])|(?<![a-z])[kmb] ?(?:[$€£]|usd|eur|gbp)"
)
_CURRENCY = re.compile(rf"(?<![A-Za-z])({CURRENCY}|usd|eur|gbp|chf|jpy|cad|aud)(?![A-Za-z])")


def sql_names(headers: list[str]) -> list[str]:
    """A snake_case name for each header, which needs no quotes in SQL and is no other's."""
    names: dict[str, None] = {}
    for place, header in enumerate(headers, 1):
        base = name = sql_name(header) or f"column_{place}"
        copy = 1
        while name in names:
            copy += 1
            name = f"{base}_{copy}"
        names[name] = None
    return list(names)


def sql_name(header: str) -> str:
    text = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", header).translate(str.maketrans(SIGNS_IN_WORDS))
    text = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    name = "_".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFC", text).lower()))[:60].rstrip("_")
    if name[:1].isdigit():
        return f"c_{name}"
    return f"{name}_" if name in SQL_RESERVED else name


def currency_in(header: str) -> str:
    """The one currency that a header names. Two, as in EUR/USD, name a rate."""
    found = {CURRENCIES.get(sign) or sign.upper() for sign in _CURRENCY.findall(header)}
    return found.pop() if len(found) == 1 else ""
