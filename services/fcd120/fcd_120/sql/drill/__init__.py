"""The drill traces one row of a view to the rows of the tables that made it.

Each step runs the view's own clauses again, with its inputs' columns beside its own: a tracing
query, after Cui and Widom. A step counts as exact only if that query gives the very rows that were
asked about, as often as the view has them, and each group as many members as the database counts.
"""

from collections.abc import Sequence

from sqlalchemy import URL

from fcd.databases import without_secrets
from fcd.errors import InputError, Place
from fcd_120.sql.catalog import open_catalog
from fcd_120.sql.drill.choosing import chosen_row, conditions_of
from fcd_120.sql.drill.reader import RowReader
from fcd_120.sql.drill.relations import Relation
from fcd_120.sql.drill.rows import UntraceableError
from fcd_120.sql.drill.steps import Drill
from fcd_120.sql.drill.tracer import Tracer


def drill(
    url: URL, view: str, equal: Sequence[str] = (), null: Sequence[str] = (), limit: int = 100
) -> Drill:
    """Trace the row that `equal` (`COLUMN=VALUE`) and `null` name. Steps show `limit` rows."""
    with open_catalog(url) as catalog:
        relation, reader = Relation.stored(catalog, catalog.named(view)), RowReader(catalog)
        try:
            columns = reader.columns(relation.rows)
            conditions = conditions_of(columns, equal, null)
            rows = chosen_row(reader, relation.rows, relation.name, columns, conditions)
        except UntraceableError as error:
            raise InputError(str(error), Place(without_secrets(url))) from error
        reader.refuse_partial_sight()
        tracer = Tracer(catalog, reader, limit)
        top = tracer.trace(relation, columns, rows)
    return Drill(
        database=without_secrets(url), exact=tracer.is_exact, sources=tracer.sources(), view=top
    )
