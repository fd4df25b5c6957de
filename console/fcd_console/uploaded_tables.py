"""The table in a form's file. The form is the macro `with_preview` of `previews.html`."""

from fcd.errors import Place
from fcd.readers import read_table
from fcd.readers.options import ReadOptions
from fcd.tables.table import Table
from fcd_console.reading import reader_settings
from fcd_console.visit import Visit


def uploaded_table(visit: Visit, expected: frozenset[str] = frozenset()) -> tuple[Table, Place]:
    source = visit.file("file")
    given = reader_settings(visit).model_dump(exclude_none=True)
    unpacked = source.unpacked(visit.manager.store.limits, "body_bytes")
    with visit.reading([unpacked]):
        return read_table(unpacked, ReadOptions(**given, expected_terms=expected)), source.place


def mark_sent(visit: Visit) -> str | None:
    """Give the mark of the preview that is to be saved. Without one, the file is only previewed."""
    mark = visit.text("seen") or (visit.text("refused") if visit.caller.may_stop else None)
    visit.as_of = visit.request.state.opened_at  # every reply shows a new preview
    return mark
