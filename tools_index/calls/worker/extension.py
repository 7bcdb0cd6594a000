"""One OpenBB extension, loaded alone and called directly. `import openbb` would load them all, in half a minute."""

from __future__ import annotations

import importlib
import inspect
import sys
import typing
from collections.abc import Callable
from functools import cached_property
from importlib.metadata import entry_points
from typing import Any

from .functions import bind
from .imports import after_import

_PROVIDERS = "openbb_provider_extension"
_STREAMED_ROWS = 100


class WrongArguments(Exception):
    """The provider's own check refused the arguments; the cause is in `__cause__`."""


class Extension:
    def __init__(self, name: str) -> None:
        self._name = name
        after_import("openbb_core.app.extension_loader", self._hide_the_others)

    def _hide_the_others(self, module: Any) -> None:
        """Some providers ask OpenBB for every extension. Should this private method go, they get them, slowly."""
        listed = getattr(module.ExtensionLoader, "_sorted_entry_points", None)
        if listed:
            module.ExtensionLoader._sorted_entry_points = staticmethod(
                lambda group: [point for point in listed(group) if group == _PROVIDERS and point.name == self._name]
            )

    @cached_property
    def provider(self) -> Any:
        """None for an extension that only has functions."""
        return next((point.load() for point in entry_points(group=_PROVIDERS, name=self._name)), None)

    async def call(self, route: dict[str, Any], arguments: dict[str, Any], credentials: dict[str, str]) -> Any:
        # yfinance would answer from memory for as long as it runs, even with yesterday's quote or a 502.
        remembered = getattr(getattr(sys.modules.get("yfinance.data"), "YfData", None), "cache_get", None)
        if hasattr(remembered, "cache_clear"):
            remembered.cache_clear()  # type: ignore[union-attr]
        if "model" in route:
            value = await self._fetch(route["model"], arguments, credentials)
        else:
            value = await self._run(route, arguments, credentials)
        for wrapper, inside in (("AnnotatedResult", "result"), ("OBBject", "results")):
            if type(value).__name__.startswith(wrapper):
                value = getattr(value, inside)
        return await _first_rows(value) if hasattr(value, "__aiter__") else value

    async def _fetch(self, model: str, arguments: dict[str, Any], credentials: dict[str, str]) -> Any:
        from openbb_core.app.model.preferences import Preferences
        from pydantic import TypeAdapter

        if self.provider is None or model not in self.provider.fetcher_dict:
            raise ImportError(f"it no longer offers {model}; run `fincopilot index update`")
        fetcher = self.provider.fetcher_dict[model]
        fields = fetcher.query_params_type.model_fields
        # As from `obb`, a provider gets every parameter, and dates as dates: some read them before any validation.
        params = {name: field.get_default(call_default_factory=True) for name, field in fields.items() if _has(field)}
        try:
            for name, value in arguments.items():
                is_date = name.endswith("_date") and name in fields and "datetime" in repr(fields[name])
                params[name] = TypeAdapter(fields[name].annotation).validate_python(value) if is_date else value
            fetcher.transform_query(dict(params))
        except Exception as error:
            raise WrongArguments from error
        own = {name: credentials[name] for name in self.provider.credentials or () if name in credentials}
        return await fetcher.fetch_data(params, own, preferences=Preferences().model_dump())

    async def _run(self, route: dict[str, Any], arguments: dict[str, Any], credentials: dict[str, str]) -> Any:
        function, arguments = _function(route), {**arguments, **route.get("fixed", {})}
        try:
            bound = bind(function, arguments, route.get("models"), route.get("injected", ()))
        except ValueError as error:
            raise WrongArguments from error
        for name in route.get("injected", ()):
            bound[name] = await _injected(function, name, credentials)
        return await _awaited(function(**bound))


def _has(field: Any) -> bool:
    return not field.is_required() and field.default is not None


def _function(route: dict[str, Any]) -> Callable[..., Any]:
    function = getattr(importlib.import_module(route["module"]), route["function"], None)
    if function is not None:
        return function
    # One that was made inside another function can be reached only through its router.
    router = next(iter(entry_points(group="openbb_core_extension", name=route["router"]))).load()
    router = getattr(router, "api_router", router)
    try:
        routes = importlib.import_module("openbb_core.app.route_iter").iter_api_routes(router)
    except ImportError:
        routes = router.routes
    return next(found.endpoint for found in routes if f"/{route['router']}{found.path}" == route["path"])


async def _injected(function: Callable[..., Any], name: str, credentials: dict[str, str]) -> Any:
    """What OpenBB or FastAPI would hand to this argument."""
    annotation = typing.get_type_hints(function, include_extras=True).get(name)
    for mark in (*getattr(annotation, "__metadata__", ()), inspect.signature(function).parameters[name].default):
        if type(mark).__name__ == "Depends" and mark.dependency:
            return await _awaited(mark.dependency())
    if getattr(annotation, "__name__", "") != "CommandContext":
        return None
    from pydantic import SecretStr

    context = annotation()  # type: ignore[misc]
    for key, value in credentials.items():
        if hasattr(context.user_settings.credentials, key):
            setattr(context.user_settings.credentials, key, SecretStr(value))
    return context


async def _awaited(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value


async def _first_rows(stream: Any) -> list[Any]:
    rows = []
    async for row in stream:
        rows.append(row)
        if len(rows) == _STREAMED_ROWS:
            break
    return rows
