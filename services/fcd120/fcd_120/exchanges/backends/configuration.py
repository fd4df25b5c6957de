"""Whether openlineage-python has settings is told here, without the time that loading it takes."""

import os
from pathlib import Path

HOW_TO_CONFIGURE = (
    "no OpenLineage backend is configured; set OPENLINEAGE_URL, or write openlineage.yml"
)

_VARIABLES = ("OPENLINEAGE_URL", "OPENLINEAGE_CONFIG", "OPENLINEAGE__")
_FILES = ("openlineage.yml", "~/.openlineage/openlineage.yml")


def may_be_configured() -> bool:
    is_set = any(name.startswith(_VARIABLES) and value for name, value in os.environ.items())
    return is_set or any(os.access(Path(file).expanduser(), os.R_OK) for file in _FILES)


def is_disabled() -> bool:
    return os.environ.get("OPENLINEAGE_DISABLED", "").strip().lower() == "true"
