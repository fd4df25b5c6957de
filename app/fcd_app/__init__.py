"""The application has the `fcd` command and `check_frame`, and alone wires the services together.

Every later release keeps the command, `check_frame` and `Checked`. Any other name may change.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fcd_app.checking.frames import Checked, check_frame

__all__ = ["Checked", "check_frame"]


def __getattr__(name: str) -> Any:
    """Load the names on use, so that the command starts fast."""
    if name not in __all__:
        raise AttributeError(f"module 'fcd_app' has no attribute '{name}'")
    from fcd_app.checking import frames

    return getattr(frames, name)
