"""Any XML that holds records is read: one element for each, wherever they stand."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from fcd.errors import InputError, Place
from fcd.limits import Limits
from fcd.messages.elements import add_value, attribute_term, has_text, record_in, text_of
from fcd.messages.schema import Element, local_name
from fcd.readers.nesting.choice import choose, no_records_at, paths_in, refuse_columns_as_a_record
from fcd.readers.nesting.misplaced import hold_misplaced_objects
from fcd.readers.nesting.outline import ANY, KEY, Branch, OutlineBuilder, Path, ends_with
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.readers.xml.presets import preset_for
from fcd.readers.xml.presets.preset import Preset, Spellings
from fcd.readers.xml.stream import LAST_EXACT_LINE, XmlDocument
from fcd.tables.collector import Collector, Record
from fcd.tables.table import Table
from fcd.values.text import name_key

_OPENING_CHUNKS = 2
_NAME = re.compile(r"[^\s{}\x00-\x1f\ud800-\udfff\ufffe\uffff]+")


@dataclass(frozen=True)
class _RecordPaths:
    paths: Sequence[Path]
    is_from_root: bool = False
    """If this is false, a path is how an element's own path ends."""
    doubts: list[str] = field(default_factory=list)
    preset: Preset | None = None

    def holds(self, element: Element) -> bool:
        names = tuple(map(local_name, [element, *element.iterancestors()]))[::-1]
        return any(
            ends_with(names, path) and (len(path) == len(names) or not self.is_from_root)
            for path in self.paths
        )

    def read(self, element: Element, place: Place, limits: Limits, spellings: Spellings) -> Record:
        if self.preset and local_name(element) in self.preset.records:
            return self.preset.read(element, place, limits, spellings)
        is_keyed = any(path[-1] == ANY for path in self.paths)
        return _record_of(element, place, limits, is_keyed=is_keyed)


def selection_in(document: XmlDocument, options: ReadOptions) -> _RecordPaths:
    """Find which elements are records, and how they are read."""
    preset = preset_for(_outline_of(document, _OPENING_CHUNKS))
    return replace(_select(document, preset, options), preset=preset)


def read(source: Source, options: ReadOptions) -> Table:
    document = XmlDocument(source, options)
    selection = selection_in(document, options)
    names, preset = {path[-1] for path in selection.paths}, selection.preset
    collector, found = Collector(source.name, options.limits), Counter[str]()
    spellings, around = Spellings(), set[str]()
    for element, place in document.elements(names, selection.holds):
        name = local_name(element)
        if not found:
            around.update(map(local_name, [*element.iterancestors(), element]))
        found[name if name in names else ANY] += 1
        _refuse_inner_records(element, place, selection, options)
        collector.add(selection.read(element, place, options.limits, spellings))
    if options.record is not None and (not found or selection.paths[1:]):
        _refuse_absent_paths(document, selection.paths)

    table = collector.finish()
    if options.record is None and not preset:
        refuse_columns_as_a_record(table, source.place)
    used = [path for path in selection.paths if path[-1] in found] or selection.paths
    table.reading = {"encoding": document.text.encoding, "record": ", ".join(map("/".join, used))}
    spellings.settle(table, options.expected_terms, source.place)
    if preset:
        table.reading["preset"] = preset.name
        if preset.updates and not found:  # an empty update must not pass for an empty catalogue
            around.update(branch.name for branch in _outline_of(document).walk())
        table.is_update = not around.isdisjoint(preset.updates)
        table.is_partial = not around.isdisjoint(preset.partial_updates)
    else:
        hold_misplaced_objects(table, options.expected_terms)
    table.warnings += [*document.warnings, *map(source.place.describe, selection.doubts)]
    return table


def _path_of(option: str) -> Path:
    """Split a path, and drop the namespace prefixes that a user may have copied from the file."""
    steps = [step.strip().rpartition(":")[2] for step in option.split("/")]
    return tuple(step for step in steps if step not in ("", "."))


def _select(document: XmlDocument, preset: Preset | None, options: ReadOptions) -> _RecordPaths:
    if options.record is not None:
        paths = list(map(_path_of, paths_in(re.sub(r"{[^}]*}", "", options.record))))
        for path in paths:
            if not all(map(_NAME.fullmatch, path)):
                raise no_records_at("/".join(path), _outline_of(document), document.source.place)
        if paths == [(ANY,)]:
            return _RecordPaths([(document.root_name, ANY)], is_from_root=True)
        return _RecordPaths([path or (document.root_name,) for path in paths])
    if preset:
        return _RecordPaths([(name,) for name in preset.records])
    return _detect(_outline_of(document), options.expected_terms, document.source.place)


def _detect(root: Branch, terms: frozenset[str], place: Place) -> _RecordPaths:
    choice = choose(root, terms, place)
    branches = choice.branches
    if branches == [root] and not choice.held[root]:
        if not root.members and (terms or not root.children):
            return _RecordPaths([(root.name, ANY)], is_from_root=True)  # an empty export
        branches = [_unwrapped(root)]
    return _RecordPaths([(root.name, *each.path) for each in branches], True, choice.doubts)


def _unwrapped(branch: Branch) -> Branch:
    """Give a document's only record, without the elements that do nothing but hold it."""
    while len(branch.members) == 1 and branch.members[0].children:
        if branch.parent and len(branch.children) > 1:
            break
        branch = branch.members[0]
    return branch


def _record_of(element: Element, place: Place, limits: Limits, *, is_keyed: bool) -> Record:
    record = record_in(element, place, limits)
    if has_text(element):
        add_value(record.values, "value" if is_keyed else local_name(element), text_of(element))
    if is_keyed:
        add_value(record.values, KEY, local_name(element))
    return record


def _refuse_inner_records(
    record: Element, place: Place, selection: _RecordPaths, options: ReadOptions
) -> None:
    """Refuse records inside a record: their values would become terms that no rule checks."""
    for inner in record.iterdescendants(str(record.tag)):
        if options.record is not None and not selection.holds(inner):
            continue
        name, terms = local_name(inner), options.expected_terms
        if any(f"/{name_key(name)}/" in f"/{term}" for term in terms):
            return
        own, inners = _names_in(record) - {name_key(name)}, _names_in(inner)
        telling = (own & terms) or own
        if inners and (not own or len(telling & inners) * 2 > len(telling)):
            outer = "/".join(map(local_name, [*list(record.iterancestors())[::-1], record]))
            cause = f"this <{name}> stands inside another, and would not be checked as a record"
            advice = f"move it out, or name the records with a longer --record, such as {outer}"
            line = inner.sourceline if (place.line or 0) < LAST_EXACT_LINE else place.line
            raise InputError(f"{cause}; {advice}", Place(place.file, line))


def _names_in(element: Element) -> set[str]:
    attributes = filter(None, map(attribute_term, element.keys()))
    return set(map(name_key, [*map(local_name, element), *attributes]))


def _refuse_absent_paths(document: XmlDocument, paths: Sequence[Path]) -> None:
    """Refuse a path that leads nowhere. In an empty export, its container must be there."""
    root = _outline_of(document)
    elements = [each for each in root.walk() if not each.name.startswith("@")]
    present = [((root.name, *each.path), not each.members) for each in elements]
    for path in paths if root.members else ():
        if not any(
            ends_with(names, path) or (is_hollow and path[:-1] and ends_with(names, path[:-1]))
            for names, is_hollow in present
        ):
            raise no_records_at("/".join(path), root, document.source.place)


def _outline_of(document: XmlDocument, chunks: int | None = None) -> Branch:
    """Outline the whole document, or its first chunks, in one pass that keeps no element."""
    outline = OutlineBuilder(document.root_name, document.source.place, document.limits)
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


def _enter(outline: OutlineBuilder, open_branches: list[Branch], element: Element) -> Branch:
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
