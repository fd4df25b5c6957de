"""What `test_access.py` needs to call a part's routes. Each module here may define:

`NAMES`: a value by parameter name, for paths and for required queries. A name of something that
    is planted holds "hush"; its twin that does not exist holds "void" instead.
`PARAMETERS`: by operation id, values that go before `NAMES` and are sent even if optional.
`BODIES`: by operation id, the JSON body; the default is `{}`.
`MAKING`: the operation ids that make what they name, so that a second call may differ.
`plant(world)`: stores data of the organization "hush-org", with "hush" in every name and value.
    It may return more names, such as the ids that it was given. A twin is made up for a UUID;
    for any other id, return the pair of the real one and one that does not exist.

An entry of `PARAMETERS` or `BODIES` may be a function of all the names.
"""

import importlib
import pkgutil


def _modules():
    found = pkgutil.iter_modules(__path__)
    return [importlib.import_module(f"{__name__}.{module.name}") for module in found]


def gathered(table):
    """One table of all the modules."""
    entries = {}
    for module in _modules():
        own = getattr(module, table, {})
        for key, value in (own if isinstance(own, dict) else dict.fromkeys(own)).items():
            assert entries.setdefault(key, value) == value, f"{table} has '{key}' twice"
    return entries


def planted(world):
    names = {}
    for module in _modules():
        if hasattr(module, "plant"):
            names |= module.plant(world) or {}
    return names
