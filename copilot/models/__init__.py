"""Language models: choosing one, talking to it, and paying for it."""

from copilot.models.budget import Budget, Usage
from copilot.models.choice import Models
from copilot.models.exchange import Exchange, Message, Request
from copilot.models.faults import ContextOverflow
from copilot.models.model import Model
from copilot.models.profiles import PROFILES, Profile, estimate_tokens
from copilot.models.scripted import ScriptedModel

__all__ = [
    "PROFILES",
    "Budget",
    "ContextOverflow",
    "Exchange",
    "Message",
    "Model",
    "Models",
    "Profile",
    "Request",
    "ScriptedModel",
    "Usage",
    "estimate_tokens",
]
