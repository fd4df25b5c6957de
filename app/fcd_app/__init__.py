"""The application has the `fcd` command and two functions, and alone wires the services together.

Every later release keeps the command and the names that are exported here. Others may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fcd_app.checking.frames import Checked, check_frame
    from fcd_app.matching.frames import Matched, match_frame

__all__ = ["Checked", "Matched", "check_frame", "match_frame"]


def __getattr__(name: str) -> Any:
    """Load the names on use, so that the command starts fast."""
    if name not in __all__:
        raise AttributeError(f"module 'fcd_app' has no attribute '{name}'")
    feature = "checking" if name in ("Checked", "check_frame") else "matching"
    return getattr(import_module(f"fcd_app.{feature}.frames"), name)
