"""Shared JSON Schemas describe the usual forms of a setting to editors."""

import re
from collections.abc import Iterable
from typing import Any

from fcd.rules.document import FLAGS

Schema = dict[str, Any]


def choice(names: Iterable[str], *others: Schema) -> Schema:
    """Let the editor offer the names, and accept them in any case as the parser does."""
    names = [str(name) for name in names]
    caseless = re.sub("[a-z]", lambda c: f"[{c[0]}{c[0].upper()}]", "|".join(names))
    return {"anyOf": [{"enum": names}, {"type": "string", "pattern": f"^({caseless})$"}, *others]}


def digits(pattern: str, **limits: int) -> Schema:
    """Describe a number, which may be in quotes."""
    kind = "number" if "." in pattern else "integer"
    return {"type": [kind, "string"], "pattern": f"^{pattern}$", "minimum": 0, **limits}


# FCD reads `0042`, `NO` and `null` as text, but an editor's YAML does not.
SCALAR: Schema = {"type": ["string", "number", "boolean", "null"]}
TEXT: Schema = {"type": ["string", "number", "boolean"], "minLength": 1}
TEXTS: Schema = {"type": [*SCALAR["type"], "array"], "items": SCALAR}
SOME_TEXTS: Schema = {**TEXTS, "minItems": 1}
FLAG = choice(FLAGS, {"type": "boolean"})
COUNT = digits("[0-9]+")
