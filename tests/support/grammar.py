"""Whether a GBNF grammar admits a text, without llama.cpp."""

import json
from functools import cache

import regex

PIECE = regex.compile(r'"((?:[^"\\]|\\.)*)"|(\[(?:[^]\\]|\\.)*]|\{[\d,]+}|[|)?])|([a-z]\w*)|(\()')


@cache
def _pattern(grammar):
    """GBNF differs from a recursive regular expression only in its spelling."""

    def spelt(piece):
        literal, same, rule, _ = piece.groups()
        if literal is not None:
            return f"(?:{regex.escape(json.loads(piece[0]))})"
        return same or (f"(?&{rule})" if rule else "(?:")

    rules = (line.split(" ::= ", 1) for line in grammar.splitlines())
    defined = "".join(f"(?P<{name}>{''.join(map(spelt, PIECE.finditer(body)))})" for name, body in rules)
    return regex.compile(f"(?(DEFINE){defined})(?&root)")


def admits(grammar, text):
    return bool(_pattern(grammar).fullmatch(text))
