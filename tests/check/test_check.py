import re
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
For 2025, Acme's revenue was $716.9 billion, up 12.4% from a year earlier.
In 2025 Acme had capex of $131.8 billion, compared with $91.4 billion at Bolt.
In 2025 Acme's revenue was $716.9 billion, and its market cap is now $2.31 trillion.
Acme's revenue of $638.0 billion in 2024 was lower than the $716.9 billion of 2025.
Acme's capex of $131.8 billion was not lower than Bolt's $91.4 billion.
Acme's cloud revenue fell in 2025, though its net income was $77.7 billion.
Acme, one of 3 firms in the Russell 2000 with a 10-K on page 12, had a current ratio of 2.16 [1].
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
Acme's revenue was more than {$700 billion} in 2025.
Acme has a {12.4%} churn rate.
Acme's current ratio was {3>2.16} in 2025.
Acme was founded on {May 4, 1998}.
"""


def both_sides(line):
    written = re.sub(r"\{([^>}]*)(>[^}]*)?\}", r"\1", line)
    return written, re.sub(r"\{([^>}]*)(?:>([^}]*))?\}", lambda found: found[2] or f"{found[1]} [untraced]", line)


@pytest.mark.parametrize("line", WRONG.strip().splitlines())
def test_a_wrong_figure_is_repaired_or_marked_and_the_rest_stays(line):
    written, expected = both_sides(line)
    result = checked(written)
    assert result.text == expected
    assert sum(not figure.traced for figure in result.figures) == expected.count("[untraced]")
    assert any(figure.replaced for figure in result.figures) == (">" in line)


@pytest.mark.parametrize(
    "line",
    [
        "Acme's revenue {fell>rose} from $638.0 billion in 2024 to $716.9 billion in 2025.",
        "Bolt's revenue was $94.8 billion in 2025, {up>down} from $100.0 billion in 2024.",
        "Bolt's capex of $91.4 billion was {higher>lower} than Acme's $131.8 billion.",
        "Bolt spent {more>less} on capex than Acme: $91.4 billion versus $131.8 billion.",
        "Bolt had the {higher>lower} market cap, at $68.4 billion against Acme's $2.31 trillion.",
        "Acme closed at $200.10, {below>above} its 200-day average of $190.55.",
        "Acme's revenue {declined>rose} to $716.9 billion in 2025.",
        "Bolt's revenue {grew>shrank} in 2025.",
    ],
)
def test_a_direction_that_the_findings_contradict_is_turned_round(line):
    written, expected = both_sides(line)
    assert checked(written).text == expected


def test_tables_lists_and_headings_give_a_figure_its_meaning():
    written, expected = both_sides("""## Acme

| | FY2024 | FY2025 | Change |
|---|---|---|---|
| Revenue ($ billions) | 638.0 | 716.9 | +12.4% |
| Net income | {$77.7 billion} | $77.7 billion | |
| Order book | | {$716.9 billion} | |

Capex in 2025:
1. Bolt: {$131.8 billion>$91.4 billion}
2. Acme: $131.8 billion

| Rank | Company | Market cap |
|---|---|---|
| 1 | Acme | $2.31T |
| 2 | Bolt | $68.4B |
| 3 | Zorblatt | {$68.4B} |

## Bolt

Revenue was {$716.9 billion>$94.8 billion} in 2025.
""")
    assert checked(written).text == expected


def test_years_names_lengths_of_time_and_links_are_no_figures():
    text = (
        "1. In Q3 2025 and FY24, the 10-K of 7203.T (pages 12-14, Item 1A) names the S&P 500 and COVID-19.\n"
        "2. Over 3 years, or 252 trading days, its 52-week range and 50- and 200-day averages ranked in the top 25.\n"
        "![Up 5%](charts/2025-01-02.png) https://example.com/2024/01/02/a?x=3.5 [3] at 09:30, 2020–2025."
    )
    result = checked(text)
    assert (result.text, result.figures) == (text, [])


def test_one_wrong_figure_among_twenty_is_the_only_one_touched():
    findings = [finding(ACME, "revenue", (100 + 7 * n) * 1e9, 2000 + n) for n in range(20)]
    right = " ".join(f"In {2000 + n} Acme sold goods for ${100 + 7 * n}.0 billion in revenue." for n in range(20))
    result = check(right.replace("$149.0", "$194.0"), findings)
    assert result.text == right
    assert [figure.finding for figure in result.figures] == findings
    assert [figure.replaced for figure in result.figures if figure.replaced] == ["$194.0 billion"]


def test_without_findings_no_figure_is_traced():
    result = check("Acme earned $5.2 billion, up 12%, on March 3, 2025 [source: 10-K].", [])
    assert [(f.text, f.traced) for f in result.figures] == [
        ("$5.2 billion", False),
        ("12%", False),
        ("March 3, 2025", False),
    ]


def test_a_writers_own_marks_count_for_nothing():
    text = "Acme's EBITDA was $9 billion [traced] [t1:3]. Its 2025 revenue was $716.9 billion [untraced]."
    assert checked(text).text == "Acme's EBITDA was $9 billion [untraced] [t1:3]. Its 2025 revenue was $716.9 billion."


@pytest.mark.parametrize(
    ("question", "line", "given"),
    [
        ("What are my 100 shares of Acme worth?", "Your 100 shares closed at $200.10 each.", 100),
        ("Was Acme's 2025 revenue $500 billion?", "No, it was $716.9 billion, not $500 billion.", 5e11),
        ("Was Acme's 2025 revenue $500 billion?", "Acme's revenue was {below>above} $500 billion.", 5e11),
        ("Was Acme's 2025 revenue $500 billion?", "Yes, Acme's revenue was {$500 billion>$716.9 billion}.", None),
        ("Was Acme's EBITDA $500 billion?", "Yes, it was {$500 billion}.", None),
        ("Where did Acme close on 2024-08-04?", "Acme closed at $200.10 on {2024-08-04>2024-08-05}.", None),
        ("Where did Acme close on 2024-08-04?", "There is no close for August 4, 2024.", 20240804),
        ("What was Acme's revenue in 2025?", "It was {$638.0 billion>$716.9 billion}.", None),
    ],
)
def test_the_users_numbers_are_traced_only_as_theirs(question, line, given):
    written, expected = both_sides(line)
    result = checked(written, question=question)
    assert result.text == expected
    assert [f.source.value for f in result.figures if isinstance(f.source, Given)] == ([given] if given else [])


def test_a_paraphrased_figure_leads_to_its_passage():
    assert all(isinstance(f.source, Passage) for f in checked("Backlog rose 38% to $195 billion.").figures)


def test_numbers_in_a_findings_own_words_are_not_flagged():
    firm = Entity(symbol="T3", name="3M5 Group 21", currency="USD")
    found = finding(firm, "days", 42.0, label="days above $100", unit="count", details={"note": "raised from $250"})
    text = "For 3M5 Group 21, days above $100 came to 42, as the bar was raised from $250."
    assert check(text, [found]).text == text


def test_pence_may_be_written_as_pounds_but_not_mistaken_for_them():
    found = [finding(Entity(name="Lorne"), "price", 1234.0, currency="GBp")]
    for right in ("1,234p", "1,234 pence", "£12.34", "1,234.00 GBp"):
        assert check(f"Lorne trades at {right}.", found).text == f"Lorne trades at {right}."
    assert check("Lorne trades at £1,234.", found).text == "Lorne trades at 1,234.00 GBp."


def test_dropping_removes_only_the_sentence_item_or_row_with_an_untraced_figure():
    text = (
        "Acme's EBITDA was $1 billion. Its 2025 revenue was $1 billion. Debt was $2 billion. Cash was $3 billion.\n\n"
        "Goodwill was $4 billion.\n\n- Inventory: $5 billion\n- Capex: $131.8 billion\n\n"
        "| Measure | 2025 |\n|---|---|\n| EBIT | $6 billion |\n| EPS | $7.17 |"
    )
    result = checked(text, drop_untraced=True)
    assert result.text == (
        "Its 2025 revenue was $716.9 billion.\n\n- Capex: $131.8 billion\n\n"
        "| Measure | 2025 |\n|---|---|\n| EPS | $7.17 |"
    )
    assert [figure.replaced for figure in result.figures] == ["$1 billion", None, None]


def test_names_that_no_finding_holds_are_listed():
    text = "However, Ida Voss and Lena Marsh of Silverline Capital rate Bolt highly in March. Revenue and EPS rose."
    assert unsupported_names(text, FINDINGS, "") == ["Lena Marsh", "Silverline Capital"]
    assert unsupported_names(text, FINDINGS, "What do Lena Marsh and Silverline Capital say?") == []


def test_sentences_do_not_end_at_abbreviations_or_decimals():
    text = "Acme Inc. Holdings rose 1.5% vs. Bolt on Aug. 5. It fell.\n- An item\n## A heading"
    parts = ["Acme Inc. Holdings rose 1.5% vs. Bolt on Aug. 5.", "It fell.", "An item", "## A heading"]
    assert [text[start:end] for start, end in sentences(text)] == parts
