"""The manual's page of definitions, made from the tables that code reads them from."""

from copilot.market.measures import Measure, measures

INTRODUCTION = """# Definitions

Look up here what a measure such as debt or return on equity means in an answer. A measure is read
from the first of its columns that a provider has, and else worked out by the first of its formulas that has data. What
stands under "The answer says" is stated with the figure, where it came that way. [Data](data.md#what-a-figure-means)
has the rules that hold for all measures. The page is generated from `copilot/market/measures.toml` by
`python -m copilot.market.definitions`."""


def _row(measure: Measure) -> str:
    places = [
        f"{' or '.join(f'`{name}`' for name in columns or measure.choices.values())} of {dataset.tool}"
        for dataset, columns in measure.places
    ]
    less = [f"`{column}` is taken less `{other}`" for column, other in measure.less.items()]
    read = "; else ".join([*places, *(f"`{formula}`" for formula in measure.formulas)])
    rules = [read, *less, *["stated as an amount spent"] * measure.outflow]
    said = [measure.note, *(f"By `{way}`: {note}" for way, note in measure.ways.items())]
    cells = [f"`{measure.name}`", measure.label.replace("{} ", ""), "; ".join(rules), " ".join(said).strip()]
    return f"| {' | '.join(cells)} |"


def page() -> str:
    head = ["| Measure | Means | Read from | The answer says |", "| --- | --- | --- | --- |"]
    return "\n".join([INTRODUCTION, "", *head, *map(_row, measures().values())]) + "\n"


if __name__ == "__main__":
    print(page(), end="")
