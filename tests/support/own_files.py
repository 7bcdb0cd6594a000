"""Worksheets over files that a test writes."""

from pathlib import Path


def written(*texts, **named):
    files = {f"own{number or ''}": text for number, text in enumerate(texts)} | named
    for name, text in files.items():
        Path(f"{name}.csv").write_text(text)
    return [f"{name}.csv" for name in files]


def calculated(copilot, sheet, *texts, **named):
    answer = copilot.calc(sheet, data=written(*texts, **named))
    assert "nternal error" not in " ".join(answer.gaps)
    assert all(figure.traced for figure in answer.figures)
    return answer


def figures(answer):
    """Its results by ticker, or else by their first detail."""
    return {f.entity.symbol or next(iter(f.details.values()), ""): f.value for f in answer.findings if f.key}


def figure(answer, status="answered"):
    assert answer.status == status, answer.gaps
    [found] = [finding for finding in answer.findings if finding.key]
    return found.value
