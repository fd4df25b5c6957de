"""The `fcd` command and `check_frame`: the only place that wires the services together.

Public, and kept by every later release: the command, `check_frame` and `Checked`. The rest is
internal: any release may change its names.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fcd_app.checking.frames import Checked, check_frame

__all__ = ["Checked", "check_frame"]


def __getattr__(name: str) -> Any:
    """Loaded on use, so that the command starts fast."""
    if name not in __all__:
        raise AttributeError(f"module 'fcd_app' has no attribute '{name}'")
    from fcd_app.checking import frames

    return getattr(frames, name)
