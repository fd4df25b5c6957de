"""Each entry of the menu has a module or a package here. A module's `router` is found by itself."""

from importlib import import_module
from pkgutil import walk_packages

# They come in alphabetical order, so `/feeds/_new` is tried before the overview's `/feeds/{name}`.
_MODULES = [import_module(each.name) for each in walk_packages(__path__, f"{__name__}.")]
ROUTERS = tuple(module.router for module in _MODULES if hasattr(module, "router"))
