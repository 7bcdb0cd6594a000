"""The web page, the HTTP API behind it, and the agent for OpenBB Workspace."""

from copilot.frontends.http.app import create_app
from copilot.frontends.http.server import serve

__all__ = ["create_app", "serve"]
