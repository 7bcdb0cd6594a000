"""Questions on the sample market for the front ends' tests, and a planner that has a worksheet for each."""

import re

from copilot.testing import question_in

CAP = "What is the market cap of Zephyrine Motors?"
MARGIN = "What was the operating margin of Quillstone Software in FY2025?"
MARGINS = "Compare the operating margins of Quillstone Software and Nimbuswick Cloud."
CHART = "Chart the closing prices of Quillstone Software and Nimbuswick Cloud after 2024."
GROWN = "What will the revenue of Quillstone Software be in a year?"
WORKSHEETS = {
    CAP: 'discuss(market_cap("Zephyrine Motors"))',  # `discuss` has the writer asked
    MARGIN: 'operating_margin("Quillstone Software", "2025")',
    MARGINS: 'operating_margin(["Quillstone Software", "Nimbuswick Cloud"], "2025")',
    CHART: 'chart(close(["Quillstone Software", "Nimbuswick Cloud"], after="2024"))',
    GROWN: 'rate = 0.08\nsales = revenue("Quillstone Software", "2025")\nsales * (1 + rate)',
}


def planner(request):
    """ "And Acme?" puts Acme into the last worksheet of its prompt. An unknown question is its own worksheet."""
    question = question_in(request)
    if other := re.fullmatch(r"And (.+)\?", question):
        earlier = request.messages[1][1].rpartition("Earlier Q: ")[2].splitlines()
        last = "\n".join(line for line in earlier[1:] if re.match(r"\w+(\(| [=*] )", line))
        return {"worksheet": re.sub(r'"[^"]+"', f'"{other[1]}"', last, count=1)}
    return {"worksheet": WORKSHEETS.get(question, question)}
