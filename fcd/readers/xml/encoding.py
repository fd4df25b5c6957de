"""The encoding of an XML file. Editors change a file's bytes and leave its declaration."""

import codecs
import re
from contextlib import suppress

from fcd.errors import InputError
from fcd.readers.encoding import Text, decode, is_utf8_beyond_ascii
from fcd.readers.source import Source

_DECLARATION = re.compile(rb"""\s*<\?xml\s[^>]*?encoding\s*=\s*["']([\w.:-]+)["']""")
# XML's own rule: the declaration shows UTF-16 where there is no byte order mark.
_WIDE_DECLARATIONS = {b"<\0?\0": "utf-16-le", b"\0<\0?": "utf-16-be"}


def xml_text(source: Source, encoding: str | None) -> tuple[Text, list[str]]:
    """The text, and a warning if it is not what the file declares."""
    head = source.head(4096)
    encoding = encoding or _WIDE_DECLARATIONS.get(head[:4])
    found = None if encoding else _DECLARATION.match(head)
    if found is None:
        return decode(source, encoding), []
    declared = found[1].decode()
    try:
        codec = codecs.lookup(declared).name
    except LookupError:
        codec = None
    if codec and codec.startswith("utf-"):
        return decode(source), []
    if is_surprise := is_utf8_beyond_ascii(source):
        text = Text(source, "utf-8")
    elif codec is None:
        cause = f"the file declares the unknown encoding '{declared}'; name one with --encoding"
        raise InputError(cause, source.place)
    else:
        text = _as_declared(source, declared, codec)
    cause = f"the file declares {declared}, but is read as {text.encoding}; --encoding overrides"
    return text, [source.place.describe(cause)] if is_surprise else []


def _as_declared(source: Source, declared: str, codec: str) -> Text:
    if codec == "iso8859-1":  # such files hold the euro sign and curly quotes all the same
        with suppress(InputError):
            return decode(source, "windows-1252")
    try:
        return decode(source, declared)
    except InputError as error:
        raise InputError(error.cause, error.place if error.place.file else source.place) from error
