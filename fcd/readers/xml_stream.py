"""XML of any size, piece by piece. Nothing is fetched, and no entity is declared."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from lxml import etree

from fcd.errors import InputError, Place
from fcd.messages.schema import Element
from fcd.readers.source import Source

_CHUNK_BYTES = 2**18
_PROLOG_BYTES = 128


class NoSuchElementError(Exception):
    pass


def root_name(source: Source, encoding: str | None) -> str:
    """The root's tag. Small steps stop the parser there, before any entity is expanded."""
    source.head(1)
    parser = _parser(encoding, tag=None)
    with _explained(source):
        for chunk in source.chunks(_PROLOG_BYTES):
            try:
                parser.feed(chunk)
            finally:
                root = next((element for _, element in parser.read_events()), None)
                if root is not None:
                    _refuse_entities(root, source)
            if root is not None:
                return str(root.tag)
        return str(parser.close().tag)


def children_of(source: Source, encoding: str | None, tag: str) -> Iterator[Element]:
    """The children of the first element of this name, each complete, and then forgotten."""
    parser = _parser(encoding, tag)
    parent: Element | None = None
    with _explained(source):
        for chunk in source.chunks(_CHUNK_BYTES, task="Reading"):
            parser.feed(chunk)
            for _, element in parser.read_events():
                parent = element if parent is None else parent
                if element is not parent and parent not in element.iterancestors():
                    place = Place(source.name, element.sourceline)
                    raise InputError("a second message starts here; a file holds one", place)
            if parent is not None:
                yield from _take(parent, parent[:-1])  # the last may still be open
        parser.close()
    if parent is None:
        raise NoSuchElementError(tag)
    yield from _take(parent, parent[:])


def _take(parent: Element, children: list[Element]) -> Iterator[Element]:
    yield from children
    done = sum(child.getparent() is parent for child in children)
    children.clear()  # lxml frees an element at once only if Python holds none of it
    del parent[:done]


def _parser(encoding: str | None, tag: str | None) -> etree.XMLPullParser:
    try:
        return etree.XMLPullParser(
            events=("start",),
            tag=tag,
            encoding=encoding,
            resolve_entities="internal",
            load_dtd=False,
            no_network=True,
            remove_comments=True,
            remove_pis=True,
            # Not collect_ids=False: with it, libxml2 loads the external DTD after all.
        )
    except LookupError as error:
        raise InputError(f"unknown encoding '{encoding}'; try utf-8 or windows-1252") from error


def _refuse_entities(root: Element, source: Source) -> None:
    dtd = root.getroottree().docinfo.internalDTD
    if dtd is not None and dtd.entities():
        cause = "the DOCTYPE has entity declarations, which are refused; write their text in place"
        raise InputError(cause, Place(source.name, root.sourceline))


@contextmanager
def _explained(source: Source) -> Iterator[None]:
    try:
        yield
    except etree.XMLSyntaxError as error:
        cause = re.sub(r",? line \d+, column \d+$", "", error.msg).strip().splitlines()[0]
        place = Place(source.name, error.lineno or None)
        raise InputError(f"not well-formed XML: {cause}", place) from error
