"""Small helpers for tests that ask whole questions."""

from tools_index.sample.serve import serve


def cell(symbol, statement, column, year):
    rows = serve(f"equity.fundamental.{statement}", {"symbol": symbol})
    return next(row[column] for row in rows if row["period_ending"].year == year)


def stated(answer):
    """The values of the findings that the answer's figures are traced to."""
    assert [figure.text for figure in answer.figures if not figure.traced] == []
    return [figure.finding.value for figure in answer.figures if figure.finding]


def prompts(model, role=None):
    return ["\n".join(text for _, text in r.messages) for r in model.requests if role in (None, r.role)]
