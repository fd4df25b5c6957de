"""A look at the start of a master data message."""

from contextlib import suppress
from pathlib import Path

from fcd.errors import FcdError
from fcd.messages.model import MessageType
from fcd.readers.source import Source


def id_in_head(path: Path) -> str | None:
    """A message file may carry its own id, and then sending it again must be harmless."""
    source = Source.at(path)
    if source.suffix != ".xml":
        return None
    from fcd.readers.xml_stream import NoSuchElementError, children_of, root_name

    with suppress(FcdError, NoSuchElementError):  # the server says what is wrong with it
        root_name(source, None)
        for head in children_of(source, None, "{*}md"):
            kind = head.find("{*}type-message")
            # A RES that is passed on is a new message.
            return None if kind is None or kind.get("type") == MessageType.RES else head.get("id")
    return None
