"""The outline of a JSON document, and whether the document is an envelope or a record."""

from dataclasses import replace

from fcd.readers.json.stream import JsonStream
from fcd.readers.nesting.choice import Choice
from fcd.readers.nesting.envelope import is_envelope
from fcd.readers.nesting.outline import Branch, Outline

_ITEMS_SAMPLED = 200


def outline_of(stream: JsonStream) -> Branch:
    """Of the value that comes next."""
    outline = Outline("", stream.place, stream.limits)
    _note(stream, outline, outline.root, depth=0)
    for branch in outline.root.walk():
        # An array of texts is a repeated term, and no list of records.
        branch.repeats &= bool(branch.count) or not branch.is_term
        branch.is_term |= not branch.children
    return outline.root


def _note(stream: JsonStream, outline: Outline, branch: Branch, depth: int) -> None:
    stream.refuse_depth(depth)
    start = stream.peek()
    branch.count += start == "{"
    if start == "[":
        branch.repeats = True
        for _ in stream.items():
            _note(stream, outline, branch, depth + 1)
    elif start == "{" and branch.count <= _ITEMS_SAMPLED:
        for name in stream.members():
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


def settle_a_tie(choice: Choice, root: Branch) -> Choice:
    """Where the document itself has as many of the terms as the records that were found in it."""
    best = choice.branches[0]
    if best is root or not choice.held[best] == choice.held[root] > 0:
        return choice
    tie = f"the rules' terms are both in the document itself and in '{best}'"
    if is_envelope(root, best):
        doubt = f"{tie}; the records are taken from '{best}'; --record / overrides"
        return replace(choice, doubts=[doubt])
    # As one record the document keeps the array too, so nothing is lost.
    doubt = f"{tie}; it is taken as one record; --record {best} overrides"
    return replace(choice, branches=[root], doubts=[doubt])
