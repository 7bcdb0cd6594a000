"""The analyst words a memo's view. One draft holds all its paragraphs, so that one review reads them together."""

import re
from collections.abc import Sequence
from typing import Any

from copilot.agents.prompts import fitting, render
from copilot.check.draft import check
from copilot.check.figures import sentences
from copilot.check.prose import Prose
from copilot.check.shown import Shown
from copilot.evidence.findings import Entity
from copilot.material.links import links_in
from copilot.models import Request
from copilot.runtime.run import Run

# Each paragraph, with what it is to say. The last three are named as their sections are.
PARTS = {
    "view": "your conclusion: whether what the price implies is demanding or modest beside the record, and why",
    "drivers": "which assumptions move the value most, and why they are set as they are",
    "bull": "what would have to go right in the business for the bull case",
    "bear": "what would have to go wrong for the bear case, with the filing's risks that bear on it",
    "change": "what to watch for in coming results that would change the view",
    "statements": "what moved most in the statements, and what that means",
    "prices": "how the shares have done",
    "competitors": "how it stands beside its competitors",
}


async def draft(run: Run, company: Entity, shown: Shown, earlier: str = "", objections: Sequence[str] = ()) -> str:
    """Each paragraph under the heading of its part. A small model writes only the first."""
    model = await run.services.models.worker()
    profile = model.profile
    parts = PARTS if profile.refers else {"view": PARTS["view"]}
    results = fitting(shown.lines(len(shown.findings), named=profile.refers), profile.context_tokens // 2)
    variables = {"company": company, "results": results, "draft": earlier, "objections": objections[:8]}
    messages = render("analyst", refers=profile.refers, parts=parts, **variables)
    schema = {"type": "object", "properties": {name: {"type": "string"} for name in parts}, "required": list(parts)}

    def accepted(reply: dict[str, Any]) -> str:
        texts = {name: " ".join(reply[name].split()).lstrip("# ") for name in parts if isinstance(reply.get(name), str)}
        if not texts.get("view"):
            raise ValueError("the view is empty")
        return "\n\n".join(f"## {name}\n\n{text}" for name, text in texts.items() if text)

    room = 2 * profile.answer_tokens if profile.refers else 180
    return await run.reply(model, Request("analyst", messages, schema, room), accepted)


def paragraphs(text: str, shown: Shown) -> dict[str, Prose]:
    """Checked, by part. A memo is sent on, so a sentence with an untraced figure or with a link is left out."""
    found = {}
    for name, words in re.findall(r"(?m)^## (\w+)\n\n(.+)$", text):
        kept = [words[start:end] for start, end in sentences(words) if not links_in(words[start:end])]
        found[name] = check(" ".join(kept), shown, drop=True).prose
    return {name: prose for name, prose in found.items() if prose.text}
