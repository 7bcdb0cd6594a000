"""Why there are no rows, in words for a user. Throttled, refused, unreachable and truly empty are different things."""

from __future__ import annotations

from typing import Any

from tools_index.calls.request import Request
from tools_index.spec import Failure, ToolError

RETRIED = ("throttled", "outage")

# By what the worker saw: first on the wire, since providers report a 429 as "no data" and a 401 as a KeyError.
_EXPLANATIONS: dict[str, tuple[Failure, str]] = {
    "throttled": ("throttled", "{provider} is limiting requests (HTTP {status}) for {subject}. Try again in a while."),
    "refused": ("unauthorised", "{provider} refused {subject}{http}. {key_advice}"),
    "outage": ("unavailable", "{provider} is failing (HTTP {status}) for {subject}. Try again later."),
    "slow": ("timed_out", "{provider} did not answer {subject} in time. Try again later."),
    "unreachable": (
        "unavailable",
        "Could not reach {provider} for {subject}. Check the network and any proxy, or use --sample to work offline.",
    ),
    "invalid": ("invalid", "Wrong arguments for {tool}. {detail}"),
    "empty": ("empty", "{provider} has no data for {subject}{span}{where}.{said}"),
    "not_installed": ("unavailable", "The OpenBB extension {provider} does not load: {detail} Reinstall it."),
    "error": ("unavailable", "{provider} failed on {subject}: {detail}"),
}
# Of several providers' failures, the one that a caller can do most about.
_TELLING: tuple[Failure, ...] = ("throttled", "timed_out", "unauthorised", "unavailable", "missing_key", "empty")


def explain(request: Request, header: dict[str, Any], *, offline: bool) -> ToolError:
    cause = header.get("trouble") or header.get("failure") or "empty"
    if cause == "error" and request.tool.kind == "analytics":
        cause = "invalid"  # it fetches nothing, so the fault lies in what it was given
    kind, template = _EXPLANATIONS[cause]
    keys, detail = " and ".join(request.provider.keys), header.get("detail", "")
    message = template.format(
        provider=request.provider.name,
        tool=request.tool.name,
        subject=request.subject,
        status=header.get("status"),
        http=f" (HTTP {header['status']})" if header.get("status") else "",
        key_advice=f"Check {keys}, and that its plan covers this data." if keys else "It may be blocking this address.",
        span=request.span,
        where=" offline" if offline and header.get("missed") else "",
        said=f" It said: {detail}" if header.get("informative") and detail else "",
        detail=detail,
    )
    return ToolError(message, kind)


def of_providers(errors: dict[str, ToolError]) -> ToolError:
    """One error for a call that every provider failed."""
    # That one provider doesn't take the arguments is no news where another took them.
    told = {name: error for name, error in errors.items() if error.kind != "invalid"}
    if not told:
        return next(iter(errors.values()))
    lacking = [name for name, error in told.items() if error.kind == "empty"][1:]
    error = combined([error for name, error in told.items() if name not in lacking])
    return ToolError(f"{error} Nor has {' or '.join(lacking)}.", error.kind) if lacking else error


def combined(errors: list[ToolError]) -> ToolError:
    """Several errors as one, the most telling first."""
    kinds = {error.kind for error in errors}
    kind = next((kind for kind in _TELLING if kind in kinds), errors[0].kind)
    messages = list(dict.fromkeys(str(error) for error in sorted(errors, key=lambda error: error.kind != kind)))
    more = f" ({len(messages) - 4} more failed.)" if len(messages) > 4 else ""
    return ToolError(" ".join(messages[:4]) + more, kind)
