"""Any XML that holds records: one element for each, wherever they stand."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from fcd.errors import InputError, Place
from fcd.limits import Limits
from fcd.messages.elements import add_value, attribute_term, has_text, record_in, text_of
from fcd.messages.schema import Element, local_name
from fcd.readers.nesting.choice import choose, no_records_at, paths_in, refuse_columns_as_a_record
from fcd.readers.nesting.misplaced import hold_misplaced_objects
from fcd.readers.nesting.outline import ANY, KEY, Branch, Path, ends_with
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.readers.xml.outline import outline_of
from fcd.readers.xml.presets import preset_for
from fcd.readers.xml.presets.preset import Preset
from fcd.readers.xml.presets.spellings import Spellings
from fcd.readers.xml.stream import LAST_EXACT_LINE, XmlDocument
from fcd.tables.collector import Collector, Record
from fcd.tables.table import Table
from fcd.values.text import name_key

_OPENING_CHUNKS = 2
_NAME = re.compile(r"[^\s{}\x00-\x1f\ud800-\udfff\ufffe\uffff]+")


@dataclass(frozen=True)
class _Selection:
    paths: Sequence[Path]
    is_from_root: bool = False
    """Else a path is how an element's own path ends."""
    doubts: list[str] = field(default_factory=list)

    def holds(self, element: Element) -> bool:
        names = tuple(map(local_name, [element, *element.iterancestors()]))[::-1]
        return any(
            ends_with(names, path) and (len(path) == len(names) or not self.is_from_root)
            for path in self.paths
        )


def read(source: Source, options: ReadOptions) -> Table:
    document = XmlDocument(source, options)
    preset = preset_for(outline_of(document, _OPENING_CHUNKS))
    selection = _select(document, preset, options)
    names = {path[-1] for path in selection.paths}
    collector, found = Collector(source.name, options.limits), Counter[str]()
    spellings, around = Spellings(), set[str]()
    for element, place in document.elements(names, selection.holds):
        name = local_name(element)
        if not found:
            around.update(map(local_name, [*element.iterancestors(), element]))
        found[name if name in names else ANY] += 1
        _refuse_inner_records(element, place, selection, options)
        if preset and name in preset.records:
            record = preset.read(element, place, options.limits, spellings)
        else:
            record = _record_of(element, place, options.limits, is_keyed=ANY in names)
        collector.add(record)
    if options.record is not None and (not found or selection.paths[1:]):
        _refuse_absent_paths(document, selection.paths)

    table = collector.finish()
    if options.record is None and not preset:
        refuse_columns_as_a_record(table, source.place)
    used = [path for path in selection.paths if path[-1] in found] or selection.paths
    table.reading = {"encoding": document.text.encoding, "record": _shown(used)}
    spellings.settle(table, options.expected_terms, source.place)
    if preset:
        table.reading["preset"] = preset.name
        if preset.updates and not found:  # an empty update must not pass for an empty catalogue
            around.update(branch.name for branch in outline_of(document).walk())
        table.is_update = not around.isdisjoint(preset.updates)
        table.is_partial = not around.isdisjoint(preset.partial_updates)
    else:
        hold_misplaced_objects(table, options.expected_terms)
    table.warnings += [*document.warnings, *map(source.place.describe, selection.doubts)]
    return table


def _path_of(option: str) -> Path:
    """Without the namespace prefixes that a user may have copied from the file."""
    steps = [step.strip().rpartition(":")[2] for step in option.split("/")]
    return tuple(step for step in steps if step not in ("", "."))


def _select(document: XmlDocument, preset: Preset | None, options: ReadOptions) -> _Selection:
    if options.record is not None:
        paths = list(map(_path_of, paths_in(re.sub(r"{[^}]*}", "", options.record))))
        for path in paths:
            if not all(map(_NAME.fullmatch, path)):
                raise no_records_at("/".join(path), outline_of(document), document.source.place)
        root = document.root_tag.rpartition("}")[2]
        if paths == [(ANY,)]:
            return _Selection([(root, ANY)], is_from_root=True)
        return _Selection([path or (root,) for path in paths])
    if preset:
        return _Selection([(name,) for name in preset.records])
    return _detect(outline_of(document), options.expected_terms, document.source.place)


def _detect(root: Branch, terms: frozenset[str], place: Place) -> _Selection:
    choice = choose(root, terms, place)
    branches = choice.branches
    if branches == [root] and not choice.held[root]:
        if not root.members and (terms or not root.children):
            return _Selection([(root.name, ANY)], is_from_root=True)  # an empty export
        branches = [_unwrapped(root)]
    return _Selection([(root.name, *each.path) for each in branches], True, choice.doubts)


def _unwrapped(branch: Branch) -> Branch:
    """A document's only record, without the elements that do nothing but hold it."""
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
    record: Element, place: Place, selection: _Selection, options: ReadOptions
) -> None:
    """Their values would become other terms of the outer record, which no rule checks."""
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
    """An export may have no records. Then their container is there, and holds nothing."""
    root = outline_of(document)
    elements = [each for each in root.walk() if not each.name.startswith("@")]
    present = [((root.name, *each.path), not each.members) for each in elements]
    for path in paths if root.members else ():
        if not any(
            ends_with(names, path) or (is_hollow and path[:-1] and ends_with(names, path[:-1]))
            for names, is_hollow in present
        ):
            raise no_records_at("/".join(path), root, document.source.place)


def _shown(paths: Sequence[Path]) -> str:
    return ", ".join("/".join(path) for path in paths)
