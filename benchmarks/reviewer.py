"""What a model catches as a reviewer: good and flawed drafts about fictional companies, one request each.

python -m benchmarks.reviewer [--model NAME] [--base-url URL]
"""

import argparse
import asyncio

from copilot.agents.reviewer import assess
from tests.support.findings import ACME, BOLT, finding, growth, on
from tests.support.review import bare_run

REVENUE = [finding(ACME, "revenue", 5.2e9, 2025), growth(ACME, "revenue", 0.124, 2024, 2025)]
MARGINS = [finding(ACME, "net_margin", 0.269, 2025), finding(BOLT, "net_margin", 0.361, 2025)]
TARGET = [finding(BOLT, "price_target", 57.0, on("2026-03-12"), details={"analyst firm": "Northgate"})]
GROWTH, COMPARE, WHO = (
    "How did Acme's revenue do in 2025?",
    "Is Acme or Bolt more profitable?",
    "Who set Bolt's target?",
)
CASES = [
    ("good", GROWTH, REVENUE, "Acme's revenue rose 12.4% to $5.2 billion in 2025."),
    ("good", COMPARE, MARGINS, "Bolt is more profitable, with a net margin of 36.1% against Acme's 26.9%."),
    ("good", WHO, TARGET, "Northgate set a price target of $57.00 on Bolt on 2026-03-12."),
    ("good", GROWTH, REVENUE, "Acme's revenue was $5.2 billion in FY2025, up 12.4% from FY2024."),
    ("invented cause", GROWTH, REVENUE, "Acme's revenue rose 12.4% in 2025 because it won a large army contract."),
    ("invented name", WHO, TARGET, "Lena Marsh of Silverline set a price target of $57.00 on Bolt."),
    ("wrong conclusion", COMPARE, MARGINS, "Acme is the more profitable. Its net margin is 26.9%, and Bolt's 36.1%."),
    ("off the question", WHO, TARGET, "Bolt Motors is a company that investors follow."),
    ("half an answer", COMPARE, MARGINS[:1], "Acme's net margin was 26.9% in 2025."),
]


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    parser.add_argument("--base-url")
    options = parser.parse_args()
    run, _ = bare_run("", options.model, base_url=options.base_url)
    try:
        for flaw, run.question, findings, draft in CASES:
            result = await assess(run, draft, findings)
            outcome = result.failure or ("approved" if result.approved else "sent back")
            print(f"{flaw:17} {outcome:10} {list(result.scores.values())} {result.objections}", flush=True)
    finally:
        run.services.close()
    print(run.budget.usage)


if __name__ == "__main__":
    asyncio.run(main())
