"""What a request asked for that code's reading did not deliver, so that a near miss does not pass as an answer."""

import re
from collections.abc import Sequence

from copilot.agents import wording
from copilot.agents.need import Need
from copilot.evidence.findings import Finding


def shortfalls(need: Need, findings: Sequence[Finding], missing: Sequence[str]) -> tuple[list[str], list[str]]:
    """Gaps and notes. `missing` are names that have been reported already."""
    gaps = [f"No figure for “{phrase}” as such was found, only the whole." for phrase in need.qualified]
    units = {finding.unit for finding in findings}
    if "text" in units:
        return gaps, []
    if re.search(r"(?i)\bpercent|\bcents\b", need.text) and not units & {"fraction", "percent", "points"}:
        gaps.append("The percentage that was asked for could not be worked out.")
    elif "multiple" in need.cues and not units & {"ratio", "count"}:
        gaps.append("The multiple that was asked for could not be worked out.")
    told = " ".join([need.firm, *need.qualified, *missing])
    passed_over = [word for word in dict.fromkeys(need.unexplained) if word not in told]
    weighty = [word for word in passed_over if word.lower() in wording.words("weighty") | wording.words("not_names")]
    if weighty:
        gaps.append(f"The figures do not allow for “{', '.join(weighty)}”.")
    slight = [word for word in passed_over if word.islower() and word not in weighty]
    return gaps, [f"These words were not taken into account: “{', '.join(slight)}”."] * bool(slight)
