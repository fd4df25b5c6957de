"""The outline of an XML document, in one pass that keeps no element."""

from itertools import islice

from fcd.messages.elements import attribute_term
from fcd.messages.schema import Element, local_name
from fcd.readers.nesting.outline import ANY, Branch, Outline
from fcd.readers.xml.stream import XmlDocument


def outline_of(document: XmlDocument, chunks: int | None = None) -> Branch:
    """Of the whole document, or of its first chunks."""
    outline = Outline(document.root_tag.rpartition("}")[2], document.source.place, document.limits)
    open_branches: list[Branch] = []
    was_start = False
    for events in islice(document.events(), chunks):
        for event, element in events:
            if event == "start":
                open_branches.append(_enter(outline, open_branches, element))
            else:
                open_branches.pop().is_term |= was_start
            was_start = event == "start"
    return outline.root


def _enter(outline: Outline, open_branches: list[Branch], element: Element) -> Branch:
    branch = outline.root
    if open_branches:
        parent, name = open_branches[-1], local_name(element)
        branch = parent.children.get(name) or outline.child(parent, name)
        if branch.last_seen_in == parent.count or branch.name == ANY:
            branch.repeats = True
        branch.last_seen_in = parent.count
    branch.count += 1
    for term in filter(None, map(attribute_term, element.keys())):
        outline.child(branch, term).is_term = True
    return branch
