"""What stands around the records: an envelope's words about them, or data that is left unread."""

from collections.abc import Iterator, Sequence

from fcd.readers.nesting.lists import looks_like_a_list
from fcd.readers.nesting.outline import ANY, Branch
from fcd.values.text import name_key

# What an envelope calls its records, their number, and all else that it says about them.
_PAYLOADS = {"data", "items", "records", "results", "rows", "value", "entries", "content"}
_COUNTS = {"count", "total", "total_count", "totalcount"}
_TECHNICAL = {
    *("version", "source", "date", "created", "generated", "timestamp", "meta", "metadata"),
    *("links", "page", "offset", "limit", "next", "previous"),
    *("head", "header", "headers", "error", "errors", "warning", "warnings", "messages"),
    *("link", "_links", "_meta", "paging", "pagination", "facets", "aggregations", "filters"),
    *("sort", "schema", "fields", "columns"),
}
# A record has these as often as an envelope.
_DESCRIPTIVE = {"name", "title", "description", "type", "kind", "status"}


def is_envelope(outer: Branch, records: Branch) -> bool:
    """It announces the records as its payload, and says nothing of its own."""
    way = [records, *records.ancestors]
    beside = (child for child in outer.children.values() if child not in way)
    usual = _TECHNICAL | _DESCRIPTIVE | _COUNTS
    return announces(outer, [records]) and not any(usual.isdisjoint(_keys(each)) for each in beside)


def is_technical(branch: Branch, records: Branch | None = None) -> bool:
    """It lies in a header or the like, and the records do not."""
    shared = records.ancestors if records else []
    steps = (each for each in [branch, *branch.ancestors] if each.parent and each not in shared)
    return any(name_key(each.name) in _TECHNICAL for each in steps)


def has_an_id(branch: Branch) -> bool:
    return any(each.is_term and "id" in _keys(each) for each in branch.children.values())


def left_unread(chosen: Sequence[Branch]) -> Iterator[Branch]:
    """What stands beside the way to the records, unless an envelope would say it."""
    way = dict.fromkeys(each for records in chosen for each in [*records.ancestors[::-1], records])
    for outer in (each for each in way if each not in chosen):
        usual = _TECHNICAL | _COUNTS | (_DESCRIPTIVE if announces(outer, chosen) else set())
        for child in outer.children.values():
            is_read = child in way or (ANY in outer.children and not child.name.startswith("@"))
            is_empty_array = child.repeats and not child.count
            if not is_read and not is_empty_array and usual.isdisjoint(_keys(child)):
                yield child


def announces(outer: Branch, chosen: Sequence[Branch]) -> bool:
    keys = {key for child in outer.children.values() for key in _keys(child)}
    is_their_list = any(each.parent is outer and looks_like_a_list(each) for each in chosen)
    return is_their_list or not keys.isdisjoint(_PAYLOADS | _COUNTS)


def _keys(branch: Branch) -> set[str]:
    """An attribute says what an element of its name would."""
    key = name_key(branch.name)
    return {key, key.removeprefix("@")}
