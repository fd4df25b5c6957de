"""Each module or package in here gives the pages of one entry of the menu, as its `router`."""

from importlib import import_module
from pkgutil import iter_modules

# They come in alphabetical order, so `/feeds/_new` is tried before the overview's `/feeds/{name}`.
ROUTERS = tuple(import_module(each.name).router for each in iter_modules(__path__, f"{__name__}."))
