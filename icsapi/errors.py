"""Every failure of the client is an `Error`."""

from collections.abc import Iterator
from contextlib import contextmanager

from fcd.errors import BusyError, FcdError, OutputError


class Error(Exception):
    """The call failed, and may succeed later. Whether it took effect is unknown."""

    def __init__(self, cause: str, code: str = "unavailable") -> None:
        super().__init__(cause)
        self.code = code
        """The code names the kind of failure, as in the server's problem replies."""
        self.id: str | None = None
        """Send again under this id, and nothing arrives twice."""


class Refused(Error):  # noqa: N818
    """The call failed, and trying again will not help."""


@contextmanager
def as_client_errors() -> Iterator[None]:
    try:
        yield
    except (BusyError, OutputError) as error:
        raise Error(str(error), error.code) from error
    except FcdError as error:
        raise Refused(str(error), error.code) from error
    except OSError as error:
        raise Error(str(error)) from error
