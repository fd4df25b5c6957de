"""What stands around the records: an envelope's words about them, or data that is left unread."""

from collections.abc import Iterator, Sequence

from fcd.readers.nesting.lists import looks_like_a_list
from fcd.readers.nesting.outline import ANY, Branch
from fcd.values.text import name_key

# What an envelope calls its records, their number, and all else that it says about them.
_PAYLOADS = {"data", "items", "records", "results", "rows", "value", "entries", "content"}
_COUNTS = {"count", "total", "total_count", "totalcount", "@odata.count"}
_TECHNICAL = {
    *("version", "source", "date", "created", "generated", "timestamp", "meta", "metadata"),
    *("links", "@odata.context", "page", "offset", "limit", "next", "previous"),
}
# A record has these as often as an envelope.
_DESCRIPTIVE = {"name", "title", "description", "type", "kind", "status"}


def is_envelope(root: Branch, records: Branch) -> bool:
    """The document announces the array as its payload, and says nothing of its own."""
    payload = name_key(records.path[0])
    members = set(map(name_key, root.children)) - {payload}
    is_announced = payload in _PAYLOADS or not members.isdisjoint(_COUNTS)
    return is_announced and members <= _TECHNICAL | _DESCRIPTIVE | _COUNTS


def left_unread(chosen: Sequence[Branch]) -> Iterator[Branch]:
    """What stands beside the way to the records, unless an envelope would say it."""
    way = dict.fromkeys(each for records in chosen for each in [*records.ancestors[::-1], records])
    for outer in (each for each in way if each not in chosen):
        usual = _TECHNICAL | _COUNTS | (_DESCRIPTIVE if _announces(outer, chosen) else set())
        for child in outer.children.values():
            is_read = child in way or (ANY in outer.children and not child.name.startswith("@"))
            is_empty_array = child.repeats and not child.count
            if not is_read and not is_empty_array and usual.isdisjoint(_keys(child)):
                yield child


def _announces(outer: Branch, chosen: Sequence[Branch]) -> bool:
    keys = {key for child in outer.children.values() for key in _keys(child)}
    is_their_list = any(each.parent is outer and looks_like_a_list(each) for each in chosen)
    return is_their_list or not keys.isdisjoint(_PAYLOADS | _COUNTS)


def _keys(branch: Branch) -> set[str]:
    """An attribute says what an element of its name would."""
    key = name_key(branch.name)
    return {key, key.removeprefix("@")}
