"""Account numbers are cut to their last four characters as a file is read, so nothing further on can show one."""

from __future__ import annotations

import re
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from copilot.material.headers import IDENTIFIER, sql_name

_ACCOUNT = r"(?:account|acct|a_c|konto|depot|portfolio|plan|card|iban)"
NUMBER_COLUMN = re.compile(rf"(^|_){_ACCOUNT}_?(number|num|no|nr|nummer|id)$|(^|_)iban$")
ACCOUNT_COLUMN = re.compile(rf"(^|_){_ACCOUNT}(_name)?$|^section$")
TOKEN = r"(?<![A-Za-z\d.,])(?!\d{4}-\d\d-\d\d|\d\d-\d\d-\d{4})[A-Za-z]{0,4}\d(?:[A-Za-z-]?\d| \d{4}\b)+(?![.,]?\d)"
# In running text: what follows the word, a broker's letter and digits, and an IBAN.
IN_TEXT = re.compile(
    rf"(?i:(?<![a-z])(?:account|acct|a/c|konto|depot|iban)[a-z]*[\W_]+(?:[a-z]+[\W_]+){{0,2}}?)({TOKEN})"
    r"|(?<![A-Za-z\d])((?:D?U|[XYZ])\d\d-?\d{5,6}(?:-\d)?"
    r"|[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){3,7}(?: ?\d{1,3})?)(?![A-Za-z\d])"
)
FEWEST_DIGITS = 5
FEWEST_UNDER_ACCOUNT = 7  # a chart of accounts has shorter codes, which are no secret


class Masks:
    """The account numbers of one file. Two that end alike stay apart."""

    def __init__(self) -> None:
        self._masks: dict[str, str] = {}
        self._taken: dict[str, int] = {}

    def learn(self, headers: Iterable[str], columns: Iterable[pa.Array], texts: Iterable[str]) -> None:
        for header, column in zip(headers, columns, strict=True):
            if fewest := _fewest_digits(header):
                cells = column.drop_null().unique().cast(pa.string()).to_pylist()
                for token in sorted({token for cell in cells for token in re.findall(TOKEN, cell)}):
                    self._add(token, fewest)
        for text in texts:
            self.text(text)

    def _add(self, token: str, fewest: int) -> str:
        plain = _plain(token)
        if plain not in self._masks and sum(map(str.isdigit, plain)) >= fewest:
            count = self._taken[plain[-4:]] = self._taken.get(plain[-4:], 0) + 1
            self._masks[plain] = f"…{plain[-4:]}" + (f" ({count})" if count > 1 else "")
        return self._masks.get(plain, token)

    def text(self, text: str) -> str:
        def masked(match: re.Match[str]) -> str:
            token = match[1] or match[2]
            return match[0].removesuffix(token) + self._add(token, FEWEST_DIGITS)

        text = IN_TEXT.sub(masked, text)
        return re.sub(TOKEN, lambda match: self._masks.get(_plain(match[0]), match[0]), text) if self._masks else text

    def column(self, header: str, column: pa.Array) -> pa.Array:
        """Outside a column of accounts only cells with words are looked at: an amount can equal an account number."""
        own = _fewest_digits(header)
        if IDENTIFIER.search(sql_name(header)) or not (own or pa.types.is_string(column.type)):
            return column
        cells = column.cast(pa.string())
        holding = cells.filter(pc.match_substring_regex(cells, r"\d{3}" if own else r"[A-Za-z].*\d{4}|\d{4}.*[a-z]"))
        distinct = holding.unique()
        written = distinct.to_pylist()
        masked = [self.text(cell) for cell in written]
        if masked == written:
            return column
        return pc.coalesce(pa.array(masked, pa.string()).take(pc.index_in(cells, distinct)), cells)


def _plain(token: str) -> str:
    return re.sub(r"[- ]", "", token).upper()


def _fewest_digits(header: str) -> int:
    name = sql_name(header)
    return FEWEST_DIGITS if NUMBER_COLUMN.search(name) else FEWEST_UNDER_ACCOUNT if ACCOUNT_COLUMN.search(name) else 0
