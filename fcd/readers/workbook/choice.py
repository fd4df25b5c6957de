"""FCD chooses the sheets to read. Where another may hold records too, the user must choose."""

from dataclasses import dataclass
from itertools import count, takewhile

from fcd.errors import InputError, Place, some_of
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.readers.workbook.book import Book, Sheet, SizeGuard, damaged
from fcd.readers.workbook.sheet import SheetReader
from fcd.values.spreadsheets import sheet_part_name
from fcd.values.text import name_key

ALL = "*"
"""This stands for all sheets, since none can have it as its name."""

_NAMES_SHOWN = 8
_WORDS_OF_A_SENTENCE = 3
# A workbook of `--split-by` holds its records in two sheets, and their findings in a third.
_RESULT_SHEETS, _FINDINGS = ("passed", "quarantined"), "findings"
_RESULT_COLUMN = "dq_findings"


@dataclass(frozen=True)
class _SheetPreview:
    """A preview holds what the first rows of a sheet show."""

    sheet: Sheet
    names: list[str]
    terms: frozenset[str]
    has_records: bool
    is_text: bool
    """The sheet is a cover or a page of notes, and no table."""
    may_lack_header: bool

    def rivals(self, chosen: "_SheetPreview") -> bool:
        """Tell whether this sheet may hold records that the user expects to be checked."""
        if not self.has_records:
            return False
        if self._is_like(chosen):
            return True
        if self.sheet.is_hidden and not chosen.sheet.is_hidden:
            # Such sheets hold the lists of drop-downs, which are often named after their term.
            return len(self.terms) > len(chosen.terms)
        if not chosen.terms:
            return not self.is_text
        return bool(self.terms) and not self.terms < chosen.terms

    def _is_like(self, other: "_SheetPreview") -> bool:
        """Tell whether it has about the same columns, or goes on with the other's rows."""
        width = max(len(self.names), len(other.names))
        shared = len(set(self.names).intersection(other.names))
        in_place = sum(own == its for own, its in zip(self.names, other.names, strict=False))
        is_as_wide = len(self.names) == len(other.names) > 1
        is_variant = is_as_wide and (in_place * 2 >= width or self.may_lack_header)
        return shared * 2 > width or is_variant


def choose_sheets(
    book: Book, source: Source, options: ReadOptions
) -> tuple[list[Sheet], list[str]]:
    """Give the sheets that form one table, and a warning that names the others."""
    place = source.place
    if len({sheet.name for sheet in book.sheets}) < len(book.sheets):
        raise damaged("two sheets have one name", place)
    if options.sheet not in (None, ALL):
        return _with_continuations(book, [_named(book, str(options.sheet), place)]), []
    if len(book.sheets) == 1:
        return book.sheets, []
    guard = SizeGuard(source.size, place)
    readers = ((each, SheetReader(book, each, source, options, guard)) for each in book.sheets)
    previews = [_preview(sheet, reader, options) for sheet, reader in readers if reader.rows]
    if not previews:
        raise InputError("the workbook is empty: no sheet has a filled cell", place)
    results = [e for e in previews if e.sheet.name in _RESULT_SHEETS and _RESULT_COLUMN in e.names]
    if results[1:]:
        previews = [each for each in previews if not each.sheet.name.startswith(_FINDINGS)]
    best = max(previews, key=_rank)
    chosen = _with_continuations(book, [e.sheet for e in (results if best in results else [best])])
    if rivals := [each for each in previews if each.sheet not in chosen and each.rivals(best)]:
        candidates = {*chosen, *(each.sheet for each in rivals)}
        chosen = [sheet for sheet in book.sheets if sheet in candidates]
        if options.sheet != ALL:
            cause = f"each of the sheets {_listed(chosen)} may hold the records"
            raise InputError(f"{cause}; name one with --sheet, or all with --sheet '{ALL}'", place)
    others = [e.sheet for e in previews if e.sheet not in chosen and not e.sheet.is_hidden]
    cause = f"the records are read from {_listed(chosen)}, not from {_listed(others)}"
    return chosen, [place.describe(f"{cause}; --sheet overrides")] if others else []


def _preview(sheet: Sheet, reader: SheetReader, options: ReadOptions) -> _SheetPreview:
    header = reader.header
    own_names = header.names if header and not options.columns else []  # those fit any sheet
    names = list(filter(None, map(name_key, own_names)))
    body = [row for row in reader.rows[header.positions.stop if header else 0 :] if row.filled]
    texts = [text for row in reader.rows for text in row.texts.values()]
    is_narrow = all(row.filled < 2 for row in reader.rows)
    is_worded = any(len(text.split()) >= _WORDS_OF_A_SENTENCE for text in texts)
    is_lone_record = not body and len(names) > 1 and any(map(str.isdigit, names[0]))
    return _SheetPreview(
        sheet,
        names,
        options.expected_terms.intersection(names),
        has_records=bool(body) or is_lone_record,
        is_text=is_narrow and (is_worded or len(body) < 2),
        may_lack_header=bool(header and header.doubt) or is_lone_record,
    )


def _rank(preview: _SheetPreview) -> tuple[bool, int, bool, bool]:
    return not preview.sheet.is_hidden, len(preview.terms), not preview.is_text, preview.has_records


def _named(book: Book, wanted: str, place: Place) -> Sheet:
    """Find a sheet by its name, or else by its number from 1."""
    by_number = {str(number): sheet for number, sheet in enumerate(book.sheets, start=1)}
    by_name = {name_key(sheet.name): sheet for sheet in book.sheets}
    as_written = {sheet.name: sheet for sheet in book.sheets}
    found = as_written.get(wanted) or (by_number | by_name).get(name_key(wanted))
    if found is None:
        raise InputError(f"there is no sheet '{wanted}', only {_listed(book.sheets)}", place)
    return found


def _with_continuations(book: Book, firsts: list[Sheet]) -> list[Sheet]:
    by_name = {sheet.name: sheet for sheet in book.sheets}
    sheets = []
    for first in firsts:
        names = (sheet_part_name(first.name, number) for number in count(2))
        sheets += [first, *(by_name[name] for name in takewhile(by_name.__contains__, names))]
    return sheets


def _listed(sheets: list[Sheet]) -> str:
    """List the sheets' names. A workbook without a sheet of cells holds only charts."""
    names = [f"'{each.name}' (hidden)" if each.is_hidden else f"'{each.name}'" for each in sheets]
    return some_of(names, _NAMES_SHOWN) or "charts"
