"""Ten times the documents, pages, rows or trades should cost at most about ten times the time and memory.

    python -m benchmarks.material [--documents 1000] [--pages 1500] [--rows 1000000] [--trades 50000]
    python -m benchmarks.material --filing FILE.htm[.gz]    # relevance scores on Amazon's 10-K for 2024

Each measurement runs in a process of its own. Time is CPU time, after imports and the embedder's start. Memory is
the process's peak, with its SQL worker's added.
"""

import argparse
import gzip
import json
import random
import resource
import subprocess
import sys
import tempfile
from datetime import date, timedelta
from pathlib import Path

NOUNS = ["harbour", "orchard", "foundry", "railway", "bakery", "quarry", "vineyard", "shipyard", "library", "clinic"]
VERBS = ["hired", "lost", "trained", "moved", "insured", "counted", "promoted", "housed"]
# Model-labelled: a question, and words that a passage which answers it holds.
ANSWERED = {
    "What risks come from foreign exchange rates?": "exchange rate",
    "How does competition threaten the business?": "competit",
    "What could go wrong in China and India?": "India",
    "Is the company dependent on key executives?": "senior management",
    "What happens if hackers steal customer data?": "security",
    "risks of holding too much inventory": "inventory risk",
    "How seasonal are sales?": "fourth quarter",
    "supplier concentration": "suppliers",
    "Could it be sued over defective goods?": "product liability",
    "antitrust investigations": "competition",
    "How many people does it employ?": "1,556,000",
    "Why did AWS sales grow?": "customer usage",
    "What was free cash flow?": "ree cash flow",
    "investment in Anthropic": "Anthropic",
    "Rivian": "Rivian",
    "What is the guidance for the first quarter?": "expected to",
    "labor unions": "union",
    "Does it pay for satellites?": "satellite",
    "What are the main risk factors?": "risk",
    "tax disputes in Luxembourg": "Luxembourg",
}
UNANSWERED = [
    *("How do bees survive the winter?", "recipe for sourdough bread", "Who won the football world cup?"),
    *("symptoms of measles", "When was the cathedral built?", "orbital period of Neptune", "Who is Zwyrtek?"),
    *("best hiking trails in Norway", "How do I tune a violin?", "plot of Hamlet"),
    *("crude oil refining margins", "clinical trial results for the cancer drug", "net interest margin on mortgages"),
    *("vehicle recalls for faulty airbags", "copper mine output in Chile", "hotel occupancy rates"),
    *("airline passenger load factor", "wheat harvest and fertiliser prices", "casino gaming licences in Macau"),
    "reinsurance losses from hurricanes",
]


def cpu_seconds() -> float:
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def peak_megabytes() -> float:
    peak = sum(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return peak / 2 ** (20 if sys.platform == "darwin" else 10)


def documents(count: int, folder: Path) -> dict[str, float]:
    from copilot.material.documents import Archive
    from tools_index.embedding import load_embedder

    chance = random.Random(1)
    (folder / "docs").mkdir()
    for number in range(count):
        text = " ".join(
            f"The {chance.choice(NOUNS)} {chance.choice(VERBS)} {chance.randrange(999)} workers from the coast."
            for _ in range(22)
        )
        (folder / "docs" / f"{number}.md").write_text(f"# Memo\n\n{text} It was signed by Zwyr{number}tek.")
    embedder = load_embedder(None)
    embedder.embed_queries(["start"])
    times = [cpu_seconds()]
    for _ in range(2):
        archive = Archive.open([folder / "docs"], home=folder, embedder=embedder, notice=print)
        times.append(cpu_seconds())
    for number in range(0, count, max(count // 10, 1)):
        assert archive.search(f"What did Zwyr{number}tek sign?", 1)[0].document == f"{number}.md"
    return steps(["first index", "open again", "ten searches"], [*times, cpu_seconds()])


def pages(count: int, folder: Path) -> dict[str, float]:
    import pypdfium2 as pdfium
    from matplotlib.figure import Figure

    from copilot.material.documents import Archive
    from tools_index.embedding import load_embedder

    figure = Figure(figsize=(8.5, 11))
    for line in range(40):
        figure.text(0.1, 0.9 - line / 50, f"The {NOUNS[line % 10]} {VERBS[line % 8]} workers from the coast.")
        figure.text(0.8, 0.9 - line / 50, f"{line * 997:,}" if line > 20 else "")
    figure.savefig(folder / "page.pdf")
    pdf = pdfium.PdfDocument.new()
    pdf.import_pages(pdfium.PdfDocument(folder / "page.pdf"), [0] * count)
    pdf.save(folder / "long.pdf")
    embedder = load_embedder(None)
    embedder.embed_queries(["start"])
    times = [cpu_seconds()]
    for _ in range(2):
        archive = Archive.open([folder / "long.pdf"], home=folder, embedder=embedder, notice=print)
        times.append(cpu_seconds())
    assert archive.gather("Whom did the foundry train?", 2000)
    return steps(["first reading", "open again", "one search"], [*times, cpu_seconds()])


def rows(count: int, folder: Path) -> dict[str, float]:
    import pyarrow as pa

    from copilot.material.tables import read_tables
    from copilot.worksheet.sql.query import run_query

    chance, worth = random.Random(1), 0
    with (folder / "trades.csv").open("w") as file:
        file.write("Trades\n\nTicker;Date;Shares;Price;Fee\n")
        for _ in range(count):
            shares, cents = chance.randrange(1, 999), chance.randrange(100, 500_000)
            day = date(2015, 1, 1) + timedelta(chance.randrange(3650))
            price = f"{cents / 100:,.2f} €".translate(str.maketrans(",.", ".,"))
            file.write(f"T{chance.randrange(500)};{day:%d.%m.%Y};{shares};{price};0,{chance.randrange(99):02}%\n")
            worth += shares * cents
    pa.array([0])
    times = [cpu_seconds()]
    [table] = read_tables(folder / "trades.csv")
    times.append(cpu_seconds())
    result = run_query("SELECT ticker, sum(shares * price) AS worth FROM t GROUP BY 1", {"t": table.rows}, seconds=300)
    assert abs(sum(result.rows["worth"].to_pylist()) * 100 / worth - 1) < 1e-9
    return steps(["read", "query"], [*times, cpu_seconds()])


def trades(count: int, folder: Path) -> dict[str, float]:
    from copilot.material.portfolio import Ledger, read_portfolio
    from copilot.material.tables import read_tables

    chance, held = random.Random(1), [0] * 50
    with (folder / "trades.csv").open("w") as file:
        file.write("Date,Action,Symbol,Quantity,Price\n")
        for number in range(count):
            which, shares = chance.randrange(len(held)), chance.randrange(1, 99)
            sells = shares <= held[which] and chance.random() < 0.45
            held[which] += -shares if sells else shares
            day = date(2015, 1, 1) + timedelta(number * 3650 // count)
            file.write(f"{day},{'Sell' if sells else 'Buy'},T{which},{shares},{chance.randrange(100, 50_000) / 100}\n")
    times = [cpu_seconds()]
    portfolio = read_portfolio(read_tables(folder / "trades.csv"))
    times.append(cpu_seconds())
    ledger = Ledger(portfolio)
    assert ledger.holdings().shares.sum() == ledger.lots().shares.sum() == sum(held) and len(ledger.realised())
    return steps(["read", "ledger"], [*times, cpu_seconds()])


def steps(names: list[str], times: list[float]) -> dict[str, float]:
    seconds = {f"{name}, s": after - before for name, before, after in zip(names, times, times[1:], strict=False)}
    return {**seconds, "peak memory, MB": peak_megabytes()}


def relevance(filing: Path, folder: Path) -> None:
    from copilot.material.documents import RELEVANT, Archive
    from tools_index.embedding import load_embedder

    data = filing.read_bytes()
    (folder / "filing.htm").write_bytes(gzip.decompress(data) if filing.suffix == ".gz" else data)
    embedder = load_embedder(None)
    embedder.embed_queries(["start"])
    archive = Archive.open([folder / "filing.htm"], home=folder, embedder=embedder, notice=print)
    start = cpu_seconds()
    hits = {query: archive.search(query, 3) for query in [*ANSWERED, *UNANSWERED]}
    print(f"{(cpu_seconds() - start) / len(hits):.2f} s a search")
    for query, found in hits.items():
        print(f"{found[0].score:.2f} {'+' if query in ANSWERED else '-'} {query}")
    right = sum(any(h.score >= RELEVANT and words in h.text for h in hits[query]) for query, words in ANSWERED.items())
    print(f"A right passage, at {RELEVANT} or more, among the best three: {right} of {len(ANSWERED)}")
    print(f"Nothing relevant, rightly: {sum(hits[q][0].score < RELEVANT for q in UNANSWERED)} of {len(UNANSWERED)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--documents", type=int, default=1_000, help="0 leaves them out")
    parser.add_argument("--pages", type=int, default=1_500, help="of one PDF; 0 leaves them out")
    parser.add_argument("--rows", type=int, default=1_000_000, help="0 leaves them out")
    parser.add_argument("--trades", type=int, default=50_000, help="0 leaves them out")
    parser.add_argument("--filing", type=Path)
    parser.add_argument("--one", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.filing:
            relevance(options.filing, Path(folder))
            return
        if options.one:
            measure = {"documents": documents, "pages": pages, "rows": rows, "trades": trades}[options.one[0]]
            print(json.dumps(measure(int(options.one[1]), Path(folder))))
            return
    for kind, count in (
        ("documents", options.documents),
        ("pages", options.pages),
        ("rows", options.rows),
        ("trades", options.trades),
    ):
        if count:
            commands = ([sys.executable, __file__, "--one", kind, str(size)] for size in (count // 10, count))
            small, large = (json.loads(subprocess.check_output(command)) for command in commands)
            print(f"{kind:<18}{count // 10:>10,}{count:>11,}{'ratio':>8}")
            for name in small:
                print(f"  {name:<16}{small[name]:>10.2f}{large[name]:>11.2f}{large[name] / small[name]:>8.1f}")


if __name__ == "__main__":
    main()
