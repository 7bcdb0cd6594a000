"""What a run may send, and to whom. docs/privacy.md says the same in words."""

import asyncio
from collections.abc import Mapping
from contextlib import closing
from typing import Any

from copilot.errors import UsageError
from copilot.material import web
from copilot.models import Models
from copilot.settings import Settings

MARKS = ("data", "docs", "private")  # uploads become `data` and `docs`


def is_private(options: Mapping[str, Any]) -> bool:
    """Takes the options that a run has stored, or `dict(settings)`."""
    return any(options.get(name) for name in MARKS)


def may_search_web(settings: Settings) -> bool:
    return not is_private(dict(settings)) if settings.web is None else settings.web


async def admit(settings: Settings, models: Models | None, follows: Mapping[str, Any] | None = None) -> Settings:
    """The settings for a run that may begin. Raises UsageError for one that may not, before any of it is sent.

    `models` is None for a run that asks none, and `follows` holds the options of the run that this one follows.
    The decision on web search holds for the tasks that the caller makes next.
    """
    if follows and is_private(follows):
        settings = settings.changed(private=True)  # stored with the run, so it passes down the whole conversation
    if models:
        if is_private(dict(settings)) and (hosted := models.unchosen_host):
            raise UsageError(
                f"This run holds your own material, which would go to {hosted} only because {hosted.chosen_by} is "
                f"set. Choose: --model local keeps it on this machine, and {hosted.flag} sends it there. "
                "`model` in the config file makes the choice last."
            )
        if "max_cost" in settings.model_fields_set:
            await models.require_prices()
    web.ALLOWED.set(may_search_web(settings))
    return settings


def check(settings: Settings) -> None:
    """Raises what `admit` would, for those who hand out runs or only look."""
    with closing(Models(settings)) as models:
        asyncio.run(admit(settings, models))
