"""The sample companies' news and risk factors."""

from __future__ import annotations

from datetime import datetime, time
from typing import Any

from tools_index.sample.companies import AUTOS, BANKS, COMPANIES, OIL, SOFTWARE, Company
from tools_index.sample.prices import price_targets
from tools_index.sample.statements import quarters

_EVERYONES_RISKS = {
    "We face intense competition": "Other sellers of {product} are larger than we are or accept lower margins. If "
    "{name} must cut prices to keep its customers, its revenue and profit will fall.",
    "An attack on our systems could stop our business": "{name} depends on computer systems, some run by others. A "
    "breach or a long outage could expose customers' data, halt operations and lead to fines.",
}
_INDUSTRY_RISKS = {
    AUTOS: {
        "We depend on a few suppliers of batteries and chips": "Several parts come from a single supplier. A shortage "
        "would idle the plants of {name}, and another source could take more than a year to qualify.",
        "Recalls and warranty claims may exceed our reserves": "A defect in a shared part can affect many models at "
        "once. Recalls are costly and harm the brand.",
    },
    SOFTWARE: {
        "Customers may not renew their subscriptions": "Most revenue of {name} comes from contracts that end within "
        "three years. Customers who cut staff also cut the seats they pay for.",
        "Rules on privacy may limit our products": "Laws on where data is kept, and on how it is used, differ between "
        "countries and change often. Meeting them raises our costs.",
    },
    OIL: {
        "Oil and gas prices are volatile": "The earnings of {name} follow commodity prices, which it does not control. "
        "A long slump would force us to write down reserves and could endanger the dividend.",
        "Climate regulation may reduce demand": "Carbon taxes and limits on drilling could raise our costs and leave "
        "some fields not worth developing.",
    },
    BANKS: {
        "Borrowers may fail to repay": "A recession, or falling prices of commercial property, would raise the credit "
        "losses of {name} beyond its allowance.",
        "Changes in interest rates may narrow our margin": "Deposits reprice faster than loans. Depositors may also "
        "leave quickly for higher rates, which would strain our liquidity.",
    },
}
_BUILDING = {
    "Our new data centres may not pay for themselves": "{name} has sharply raised its capital expenditure to build "
    "data centres ahead of demand. This lowers free cash flow now and will raise depreciation for years.",
}
_LOSING = {
    "We have a history of losses": "{name} has never earned a yearly profit and may need to raise more money, which "
    "would dilute its shareholders.",
}
_ABROAD = {
    "Exchange rates affect our results": "{name} reports in {currency} but sells mostly abroad. A stronger home "
    "currency lowers its reported revenue and profit.",
}


def description(company: Company) -> str:
    return f"{company.name} ({company.country}) is a fictional company that sells {company.industry.product}."


def risk_factors(symbol: str) -> list[dict[str, Any]]:
    company = COMPANIES[symbol]
    own = ((_BUILDING, company.late_capex > 1), (_LOSING, company.margin < 0), (_ABROAD, company.currency != "USD"))
    risks = {heading: text for group, applies in own if applies for heading, text in group.items()}
    risks |= _INDUSTRY_RISKS[company.industry] | _EVERYONES_RISKS
    words = {"name": company.short_name, "product": company.industry.product, "currency": company.currency}
    return [{"risk_factor": heading, "text": text.format(**words)} for heading, text in risks.items()]


def news(symbol: str) -> list[dict[str, Any]]:
    """Newest first. Each item follows from the books or the analysts' targets, so it never contradicts them."""
    company, books = COMPANIES[symbol], quarters(symbol)
    name, items = company.short_name, []
    for year_ago, quarter in list(zip(books, books[4:], strict=False))[-8:]:
        sales = "higher" if quarter.income["total_revenue"] > year_ago.income["total_revenue"] else "lower"
        result = "improved" if quarter.income["net_income"] > year_ago.income["net_income"] else "worsened"
        text = f"{name} reported {sales} sales of {company.industry.product} than a year ago. Its net result {result}."
        if quarter.cash["capital_expenditure"] < 2 * year_ago.cash["capital_expenditure"]:
            text += " Spending on new data centres rose steeply and weighed on free cash flow."
        items.append((quarter.filed, f"{name} reports {sales} quarterly revenue", text))
    for target in price_targets(symbol):
        if verb := {"up": "upgrades", "down": "downgrades"}.get(target["action"]):
            firm, now, before = target["analyst_firm"], target["rating_current"], target["rating_previous"]
            text = f"{firm} now rates {name} {now}; its earlier rating was {before}."
            items.append((target["published_date"], f"{firm} {verb} {name}", text))
    return [
        {
            "date": datetime.combine(day, time(8, 30)),
            "title": title,
            "excerpt": text,
            "url": f"https://news.example/{symbol.lower()}/{day}-{number}",
            "symbols": symbol,
            "source": "The Sample Ledger",
        }
        for number, (day, title, text) in reversed(list(enumerate(sorted(items))))
    ]
