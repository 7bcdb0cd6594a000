"""The three-step question that both a scripted and the real model must get right on the recordings."""

QUESTION = (
    "Check what are TSLA peers. From those, check which one has the highest market cap. Then, on the ticker that has "
    "the highest market cap get the most recent price target estimate from an analyst, and tell me who it was and on "
    "what date the estimate was made."
)


def check_chain(answer, allowed_gaps=()):
    text = answer["answer"]
    assert set(answer["gaps"]) <= set(allowed_gaps)
    assert answer["status"] == ("partial" if answer["gaps"] else "answered")
    for part in ("General Motors (GM)", "Wells Fargo", "2025-12-09", "$48", "Goldman Sachs", "$93", "same industry"):
        assert part in text
    assert {finding["measure"] for finding in answer["findings"]} == {"market_cap", "price_target"}
    assert all(figure["traced"] for figure in answer["figures"])
    assert answer["usage"]["model_calls"] <= 2
