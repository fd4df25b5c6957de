"""The short way for a plain message: one that is strictly valid, with one value for each term.

It gives what the lenient reader gives, several times as fast, or None and leaves it to that one.
"""

from copy import deepcopy
from dataclasses import replace
from functools import lru_cache
from itertools import chain

from lxml import etree

from fcd.messages.model import Message
from fcd.messages.parts import Parts
from fcd.messages.schema import Element, is_plain
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.tables.few import Cells, frame_of
from fcd.tables.table import OWN_COLUMNS, ROW, Column, Shape, Table
from fcd.values.text import name_key

# The whole tree is held, at some ten times the size of its text.
_LARGEST_BYTES = 4 * 2**20

_PARSER = etree.XMLParser(
    resolve_entities=False, load_dtd=False, no_network=True, remove_comments=True, remove_pis=True
)


def read_plain(source: Source, options: ReadOptions) -> Table | None:
    root = _plain_root(source) if options.encoding is None else None
    if root is None:
        return None
    data_tag = str(root.tag).removesuffix("md") + "data"
    records = list(root.iterchildren(data_tag))
    rows = [
        {pair.get("property-ref"): pair[0].get("value-ref") for pair in data} for data in records
    ]
    if not rows or sum(map(len, rows)) != sum(map(len, records)):  # a term is given twice
        return None
    message, declared = _around([part for part in root if part.tag != data_tag], source, options)
    shape = _shape(tuple(dict.fromkeys(chain(declared, *rows))))
    if shape is None or len(shape.columns) > options.limits.terms:
        return None
    cells: Cells = {ROW: [data.sourceline for data in records]}
    for column in shape.columns:
        cells[column.key] = [row.get(column.name) for row in rows]
    return Table(
        shape, lambda _keys: [frame_of(cells, shape.schema)], 1, context=message, cells=cells
    )


def _plain_root(source: Source) -> Element | None:
    if source.size > _LARGEST_BYTES or source.is_compressed:
        return None
    try:
        root = etree.fromstring(source.whole(), _PARSER)
    except etree.XMLSyntaxError:
        return None
    return root if root.getroottree().docinfo.internalDTD is None and is_plain(root) else None


def _around(
    parts: list[Element], source: Source, options: ReadOptions
) -> tuple[Message, list[str]]:
    """The message around the records, and the terms that its head lists."""
    head = parts[0]
    own_id = head.attrib.pop("id", None)
    key = (source.name, *((part.sourceline, etree.tostring(part)) for part in parts))
    known = {} if options.known_heads is None else options.known_heads
    if key not in known:
        reading = Parts(source.name)
        for part in parts:
            reading.add(deepcopy(part))
        message = reading.message(options.find_list, skip_result_rules=options.skip_result_rules)
        known[key] = message, [column.get("term") for column in head.iter("{*}column")]
    message, declared = known[key]
    return replace(message, id=own_id), declared


@lru_cache(256)
def _shape(names: tuple[str, ...]) -> Shape | None:
    """None for names that take a closer look: alike but for case, FCD's own, or paths."""
    keys = set(map(name_key, names))
    if len(keys) < len(names) or not keys.isdisjoint(OWN_COLUMNS) or "/" in "".join(keys):
        return None
    return Shape(tuple(Column(name, position) for position, name in enumerate(names)))
