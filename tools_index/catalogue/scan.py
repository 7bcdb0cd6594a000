"""Write every route of this Python's OpenBB to a JSON file: `python scan.py FILE`.

It runs as a child, perhaps in another environment, since loading OpenBB takes half a minute and most of a gigabyte.
It only gathers facts; `rules.py` decides which routes are tools.
"""

from __future__ import annotations

import gc
import json
import os
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tools_index.catalogue import fields
else:
    import fields  # the file beside this one: our package need not be installed here


def scan() -> dict[str, Any]:
    from openbb_core.app.extension_loader import ExtensionLoader

    loader = ExtensionLoader()
    problems: list[str] = []
    providers = _load(loader.provider_entry_points, problems)
    routers = _load(loader.core_entry_points, problems)
    routes = []
    for name, router in routers.items():
        for route in _routes(getattr(router, "api_router", router)):
            try:
                routes.append(_describe(name, route, providers))
            except Exception as error:
                problems.append(f"/{name}{route.path} could not be read: {error!r}")
    return {"routes": routes, "problems": problems}


def _load(entry_points: Any, problems: list[str]) -> dict[str, Any]:
    """Each extension by name. A broken one must not cost the user all the others."""
    loaded = {}
    for entry_point in entry_points:
        print(entry_point.name, flush=True)
        try:
            loaded[entry_point.name] = entry_point.load()
        except Exception as error:
            problems.append(f"The OpenBB extension {entry_point.name} does not load: {error!r}")
    return loaded


def _routes(router: Any) -> list[Any]:
    try:
        from openbb_core.app.route_iter import iter_api_routes
    except ImportError:  # OpenBB 4, whose routes are flat
        return [route for route in getattr(router, "routes", ()) if hasattr(route, "openapi_extra")]
    return list(iter_api_routes(router))


def _describe(router: str, route: Any, providers: dict[str, Any]) -> dict[str, Any]:
    extra = route.openapi_extra or {}
    path, function, model = f"/{router}{route.path}", route.endpoint, extra.get("model")
    if model:
        served = [_fetcher(name, p, model) for name, p in providers.items() if model in getattr(p, "fetcher_dict", ())]
    else:
        described = fields.describe_function(function)
        where = {"module": function.__module__, "function": function.__name__, "router": router, "path": path}
        where |= {"models": described.pop("models"), "injected": described.pop("injected")}
        keys = getattr(providers.get(router), "credentials", [])
        served = [{"name": router, "keys": keys, "route": where, **described}]
    examples = [getattr(example, "parameters", None) for example in extra.get("examples") or ()]
    widget = extra.get("widget_config") or {}
    return {
        "path": path,
        "description": route.description or "",
        "model": model,
        "methods": sorted(route.methods or ()),
        "hidden": not route.include_in_schema,
        "deprecated": bool(route.deprecated),
        "returns": str(getattr(function, "__annotations__", {}).get("return")),
        "widget": {key: widget[key] for key in ("name", "description", "type", "exclude") if key in widget},
        "for_agents": (extra.get("mcp_config") or {}).get("expose"),
        "examples": [example for example in examples if example is not None],
        "providers": served,
    }


def _fetcher(entry_point: str, provider: Any, model: str) -> dict[str, Any]:
    fetcher = provider.fetcher_dict[model]
    return {
        "name": provider.name.lower(),
        "keys": provider.credentials if fetcher.require_credentials else [],
        "route": {"entry_point": entry_point, "provider": provider.name, "model": model},
        "parameters": fields.describe_model(fetcher.query_params_type),
        "outputs": fields.outputs(fetcher.data_type),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    # Nearly all that is allocated here lives to the end, so collecting garbage and tearing down are wasted time.
    gc.disable()
    Path(sys.argv[1]).write_text(json.dumps(scan(), default=str), encoding="utf-8")
    os._exit(0)
