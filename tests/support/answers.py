"""Small helpers for tests that ask whole questions."""

from tools_index.sample.serve import serve


def cell(symbol, statement, column, year):
    rows = serve(f"equity.fundamental.{statement}", {"symbol": symbol})
    return next(row[column] for row in rows if row["period_ending"].year == year)


def stated(answer):
    """The values of the findings that the answer's figures are traced to."""
    assert [figure.text for figure in answer.figures if not figure.traced] == []
    return [figure.finding.value for figure in answer.figures if figure.finding]


def plan(*steps, companies=()):
    """A planner's reply. A step is a question, or a question and the ids that it depends on."""
    steps = [(step, []) if isinstance(step, str) else step for step in steps]
    return {
        "companies": [{"name": name, "ticker": ticker} for name, ticker in companies],
        "subtasks": [
            {"id": number, "question": question, "depends_on": depends_on, "keywords": []}
            for number, (question, depends_on) in enumerate(steps, 1)
        ],
    }


def turn(*actions, done=True):
    return {"actions": list(actions), "done": done}


def call(tool, **arguments):
    return {"action": "call", "tool": tool, "arguments": arguments}


def read(table, *columns, rows="latest", **more):
    return {"action": "read", "table": table, "columns": list(columns), "rows": rows, **more}


def prompts(model, role=None):
    return ["\n".join(text for _, text in r.messages) for r in model.requests if role in (None, r.role)]
