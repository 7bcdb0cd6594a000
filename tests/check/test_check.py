from datetime import date

import pytest

from copilot.evidence.check import check, sentences, unsupported_names
from copilot.evidence.findings import Entity, Period
from copilot.evidence.sources import Given, Passage
from tests.support.findings import ACME, BOLT, CRUX, finding, fiscal, growth, on, passage

SPAN = Period(label="between 2024-04-01 and 2024-12-31", start=date(2024, 4, 1), end=date(2024, 12, 31))
FINDINGS = [
    finding(ACME, "revenue", 716_924e6, 2025),
    finding(ACME, "revenue", 637_959e6, 2024),
    finding(ACME, "revenue", 180_169e6, fiscal(2025, 3)),
    growth(ACME, "revenue", 0.123778, 2024, 2025),
    growth(ACME, "revenue", 0.288239, 2020, 2025, label="revenue CAGR"),
    finding(ACME, "net_income", 77_670e6, 2025),
    finding(ACME, "net_margin", 0.10834, 2025),
    finding(ACME, "eps", 7.17, 2025),
    finding(ACME, "capex", 131_819e6, 2025),
    finding(ACME, "current_ratio", 2.164407, 2025),
    finding(ACME, "close", 200.10, on("2024-08-05")),
    finding(ACME, "close", 250.289993, SPAN, label="highest close"),
    finding(ACME, "close", "2024-11-25", SPAN, label="day of the highest close", unit="date"),
    finding(ACME, "average_200", 190.55),
    finding(ACME, "market_cap", 2.31e12),
    finding(ACME, "row_count", 81, unit="count", label="row count"),
    finding(BOLT, "revenue", 94_827e6, 2025),
    finding(BOLT, "revenue", 99_955e6, 2024),
    growth(BOLT, "revenue", -0.0513, 2024, 2025),
    finding(BOLT, "net_income", -3_794e6, 2025),
    finding(BOLT, "net_margin", -0.04001, 2025),
    finding(BOLT, "capex", 91_447e6, 2025),
    finding(BOLT, "market_cap", 68.4e9),
    finding(BOLT, "drawdown", -0.314),
    finding(BOLT, "price_target", 57.0, on("2026-03-12"), details={"analyst": "Ida Voss", "firm": "Harbor & Finch"}),
    finding(BOLT, "price_target", 61.0, on("2026-02-02"), details={"analyst": "Tom Reyes", "firm": "Northgate"}),
    finding(CRUX, "revenue", 48.04e12, 2025),
    finding(Entity(), "treasury_10_year", 0.0448, on("2024-07-01")),
    finding(Entity(name="West"), "total_units", 15230.0),
    passage(ACME, "Cloud backlog increased 38% to $195 billion, and we opened 14 data centers."),
]
DUNE = Entity(symbol="DUNE", name="Dune Foods")


def checked(text, **options):
    result = check(text, FINDINGS, others=[DUNE], **options)
    assert all(result.text[figure.start : figure.end] == figure.text for figure in result.figures)
    assert check(result.text, FINDINGS, others=[DUNE], **options).text == result.text
    return result


RIGHT = """
Acme's revenue was $716.9 billion in fiscal 2025.
ACME brought in $716,924 million in FY25, or USD 717bn.
In 2025, Acme Robotics (ACME) reported **$716.92B** in sales and net income of $77.7 billion.
Acme's revenue rose from $638.0 billion in 2024 to $716.9 billion in 2025.
Acme's 2025 revenue was $716.9 billion, up 12.4% from $638.0 billion.
Acme's revenue grew 12.4% to $716.9 billion in 2025, compared with $638 billion a year earlier.
Acme's revenue was $638.0 billion in 2024 and rose 12.4% to $716.9 billion in 2025.
Acme's revenue was $638.0 billion in 2024. It then rose to $716.9 billion.
Between 2024 and 2025, Acme's revenue went from $638 to $716.9 billion.
Acme's revenue was $716.9 billion in 2025 (2024: $638.0 billion), and net income was $77.7 billion.
Acme's revenue was $716.9 billion, 12.4% higher than in 2024.
Acme and Bolt had 2025 revenue of $716.9 billion and $94.8 billion, respectively.
Acme's revenue was $638.0 billion and $716.9 billion in 2024 and 2025, respectively.
Revenue in 2025 was $716.9 billion for Acme and $94.8 billion for Bolt.
Acme spent more on capex than Bolt in 2025: $131.8 billion versus $91.4 billion.
Acme's capex of $131.8 billion exceeded Bolt's $91.4 billion.
Bolt, the largest peer of Acme, has a market cap of $68.4 billion.
Bolt is Acme's largest peer, with a market cap of $68.4 billion.
Acme's largest peer is Bolt. It is worth $68.4 billion.
Bolt's revenue changed by −5.13% in 2025.
Bolt's revenue fell 5.1% in 2025, and it posted a net loss of $3.79 billion.
Bolt saw a 5.1% decline in revenue in 2025.
The carmaker's net income was -$3.8 billion and its net margin (4.0%).
Bolt's maximum drawdown was 31.4%.
Acme's revenue grew at a compound annual rate of 28.8% from fiscal 2020 to fiscal 2025.
Acme's Q3 2025 revenue was $180.2 billion.
Acme earned $7.17 per share in 2025.
Acme's net income was 10.8% of revenue in 2025.
Acme's current ratio stood at 2.16x at the end of 2025.
Acme's stock price was $200.10 on August 5, 2024, above its 200-day average of $190.55.
On 5 Aug 2024, ACME closed at 200.10.
Acme's highest close between April 1, 2024 and December 31, 2024 was $250.29, on November 25, 2024.
Acme peaked at $250.29 on 2024-11-25.
Ida Voss of Harbor & Finch set a $57 price target on Bolt on March 12, 2026.
The latest price target on BLT is $57.00. It was issued on 2026-03-12.
Crux (7203.T) had revenue of ¥48.0 trillion in 2025.
The 10-year Treasury yield was 4.48% on July 1st, 2024.
West sold 15,230 units.
Acme says that its cloud backlog grew 38% to $195 billion.
Acme wrote that “we opened 14 data centers”.
"""


@pytest.mark.parametrize("text", RIGHT.strip().splitlines())
def test_right_figures_are_traced_and_left_as_written(text):
    result = checked(text)
    assert result.text == text
    assert result.figures and all(figure.traced and figure.source for figure in result.figures)


# {wrong>right} is a repair, and {wrong} a figure that is marked.
WRONG = """
Acme closed at {$181.30>$200.10} on 2024-08-05.
Acme's revenue was {$716.9 million>$716.9 billion} in 2025.
Acme's revenue was {$700 billion>$716.9 billion} in 2025.
Acme's revenue was {$0.7 trillion>$716.9 billion} in 2025.
Acme's revenue was {€716.9 billion>$716.9 billion} in 2025.
Acme's revenue was {five hundred billion dollars>$716.9 billion} in 2025.
Crux's revenue was {$48.0 trillion>¥48.0 trillion} in 2025.
Bolt's revenue was {$716.9 billion>$94.8 billion} in 2025.
Acme's revenue was {$716.9 billion>$638.0 billion} in 2024.
Acme's revenue was {$180.2 billion>$716.9 billion} in 2025.
Acme's net income was {$716.9 billion>$77.7 billion} in 2025.
Bolt's net income was {$3.79 billion>-$3.8 billion} in 2025.
Bolt's revenue {rose>fell} 5.13% in 2025.
Acme's revenue saw {a decrease>an increase} of 12.4% in 2025.
Acme's revenue was 12.4% {lower>higher} in 2025.
Bolt's revenue {grew>shrank} {9%>5.13%} in 2025.
Acme and Bolt had 2025 revenue of {$94.8 billion>$716.9 billion} and {$716.9 billion>$94.8 billion}, respectively.
Acme's 2025 revenue was $716.9 billion, up 12.4% from {$600 billion>$638.0 billion}.
Acme closed at $200.10 on {August 6, 2024>2024-08-05}.
Northgate has a price target of {$57>$61.00} on Bolt.
West sold {$15,230>15,230} units.
Acme's revenue was {$716.9 billion} in 2023.
In 2023, Acme's revenue was {$716.9 billion}.
Acme's revenue grew {12.4%} in 2024.
Acme's market cap was {$2.31 trillion} in 2019.
Acme returned {81%}.
Acme's revenue was $716.9 billion in 2025. The stock gained {12.4%}.
Dune's revenue was {$716.9 billion} in 2025.
Acme's revenue was $716.9 billion in 2025. Zorblatt's revenue was {$716.9 billion}.
Acme's revenue was $716.9 billion in 2025, and its order book was {$716.9 billion}.
Acme's advertising revenue was {$68 billion} in 2025.
Acme's revenue rose by {$79 billion} in 2025.
Acme's net margin rose {10.8%} in 2025.
Acme's market cap could reach {$3 trillion}.
Acme had a net loss of {$77.7 billion} in 2025.
Acme's gross margin was {38%} in 2025.
Acme's cloud backlog fell {38%}.
Bolt's cloud backlog is {$195 billion}.
Acme was founded on {May 4, 1998}.
"""


def both_sides(line):
    import re

    written = re.sub(r"\{([^>}]*)(>[^}]*)?\}", r"\1", line)
    return written, re.sub(r"\{([^>}]*)(?:>([^}]*))?\}", lambda found: found[2] or f"{found[1]} [untraced]", line)


@pytest.mark.parametrize("line", WRONG.strip().splitlines())
def test_a_wrong_figure_is_repaired_or_marked_and_the_rest_stays(line):
    written, expected = both_sides(line)
    result = checked(written)
    assert result.text == expected
    assert sum(not figure.traced for figure in result.figures) == expected.count("[untraced]")
    assert any(figure.replaced for figure in result.figures) == (">" in line)
