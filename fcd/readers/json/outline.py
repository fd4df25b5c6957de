"""The outline of a JSON document."""

from fcd.readers.json.odata import is_annotation
from fcd.readers.json.stream import JsonStream
from fcd.readers.nesting.outline import Branch, Outline

_ITEMS_SAMPLED = 200


def outline_of(stream: JsonStream) -> Branch:
    """Of the value that comes next."""
    outline = Outline("", stream.place, stream.limits)
    _note(stream, outline, outline.root, depth=0)
    for branch in outline.root.walk():
        # An array of texts is a repeated term, and no list of records.
        branch.repeats &= bool(branch.count) or not branch.is_term
        branch.has_arrays &= not branch.count
        branch.is_term |= not branch.children
    return outline.root


def _note(stream: JsonStream, outline: Outline, branch: Branch, depth: int) -> None:
    stream.refuse_depth(depth)
    start = stream.peek()
    branch.count += start == "{"
    if start == "[":
        branch.repeats = True
        for _ in stream.items():
            branch.has_arrays |= stream.peek() == "["
            _note(stream, outline, branch, depth + 1)
    elif start == "{" and branch.count <= _ITEMS_SAMPLED:
        for name in stream.members():
            if is_annotation(name):
                stream.skip()
            else:
                _note(stream, outline, outline.child(branch, name), depth + 1)
    else:
        branch.is_term |= start not in "{n"  # a null may stand for an object
        stream.skip()


def holds_columns(root: Branch) -> bool:
    """A data frame, as pandas saves it by default or with `orient="split"`."""
    members = root.children
    if members.keys() in ({"columns", "data"}, {"columns", "index", "data"}):
        return not members["data"].children
    rows = (member.children.keys() for member in members.values() if not member.repeats)
    numbered = [names for names in rows if "0" in names and "".join(names).isdigit()]
    return 0 < len(numbered) == len(members)
