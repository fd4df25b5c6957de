"""These tables hold the log, the graph that is made from it, and stewards' additions.

Times that order rows are microseconds since 1970. Nodes are named by the ids of `names`.
"""

from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlmodel import Field, Index, Session, SQLModel

from fcd_dictionary.terms.tables import LONGEST_IDENTIFIER
from fcd_runtime.storage.audit import Subject
from fcd_runtime.storage.columns import Document, LongText, Moment, Name, column, created

LONGEST_RUN_ID = 100
LONGEST_FACET_NAME = 200
LONGEST_FOLDED = 400

_ORDERED_BY_KEY = {"sqlite_with_rowid": False}


def _number(**options: Any) -> Any:
    return Field(sa_type=sa.BigInteger, sa_column_kwargs={"autoincrement": False}, **options)


def _node(**options: Any) -> Any:
    return column(Name(32), **options)


class LogHead(SQLModel, table=True):
    """The log's head is one row that writers hold until they commit, so positions come in order."""

    __tablename__ = "lineage_head"

    id: int = Field(default=1, primary_key=True, sa_column_kwargs={"autoincrement": False})
    position: int = _number(default=0)
    is_rebuilding: bool = False


class LogEntry(SQLModel, table=True):
    __tablename__ = "lineage_events"

    position: int = _number(primary_key=True)
    organization: str = column(Name(100))
    digest: str = column(Name(32), unique=True)
    received_at: datetime = column(Moment())
    run: int | None = _number(index=True)
    format_version: int
    body: str = column(LongText())


class NodeRow(SQLModel, table=True):
    __tablename__ = "lineage_nodes"
    __table_args__ = (Index("ix_lineage_nodes_search", "organization", "kind", "folded", "id"),)

    id: str = _node(primary_key=True)
    organization: str = column(Name(100))
    kind: str = column(Name(8))
    namespace: str = column(LongText())
    name: str = column(LongText())
    field: str | None = column(LongText())
    lookup: int | None = _number(index=True)
    """A node is found by this hash of its name, but a column by its id."""
    folded: str = column(Name(LONGEST_FOLDED))
    first_at: int | None = _number()
    """A column has no times, nor has a name that only facets mention."""
    last_at: int | None = _number()


class FacetRow(SQLModel, table=True):
    """A row holds a data set's or a job's latest facet of one name."""

    __tablename__ = "lineage_facets"

    id: int = _number(primary_key=True)
    node: str = _node(index=True)
    name: str = column(Name(LONGEST_FACET_NAME))
    at: int = _number()
    digest: int = _number()
    value: dict[str, Any] = column(Document())


class FacetGist(SQLModel, table=True):
    """A gist is kept of a facet whose past values are asked for: quality, and being dropped."""

    __tablename__ = "lineage_readings"
    __table_args__ = _ORDERED_BY_KEY

    node: str = _node(primary_key=True)
    kind: str = column(Name(10), primary_key=True)
    at: int = _number(primary_key=True)
    gist: str = column(Name(100), primary_key=True)


class EdgeRow(SQLModel, table=True):
    """A row is one edge of a set that is stated together, and stored once under its `shape`.

    Sets that answer one question, such as what a job makes one data set from, share a slot.
    There a later one takes the place of an earlier one. Edges without a slot hold at all times.
    """

    __tablename__ = "lineage_edges"
    __table_args__ = (Index("ix_lineage_edges_job", "job", "kind"),)

    shape: int = _number(primary_key=True)
    number: int = Field(primary_key=True, sa_column_kwargs={"autoincrement": False})
    slot: int | None = _number()
    organization: str = column(Name(100))
    kind: str = column(Name(12))
    source: str | None = _node(index=True)
    """A job that reads nothing has no source, and one that writes nothing has no target."""
    job: str | None = _node()
    target: str | None = _node(index=True)
    expression: str | None = column(LongText())
    transformations: str | None = column(LongText())


class StoredEdge(NamedTuple):
    """A stored edge has the columns of an `EdgeRow` that say what it joins, and how."""

    kind: Any
    source: str | None
    job: str | None
    target: str | None
    expression: str | None = None
    transformations: str | None = None


class SightingRow(SQLModel, table=True):
    """A sighting is one time at which an event stated a set of edges."""

    __tablename__ = "lineage_sightings"
    __table_args__ = (Index("ix_lineage_sightings_shape", "shape", "began"), _ORDERED_BY_KEY)

    slot: int = _number(primary_key=True)
    began: int = _number(primary_key=True)
    """Its run first spoke of the slot at this time. What the run adds later has the same rank."""
    at: int = _number(primary_key=True)
    teller: int = _number(primary_key=True)
    """This run stated the set of edges. Without a run, the set's own number stands here."""
    shape: int = _number()


class RunRow(SQLModel, table=True):
    __tablename__ = "lineage_runs"
    __table_args__ = (Index("ix_lineage_runs_job", "job", "first_at", "id"),)

    id: int = _number(primary_key=True)
    organization: str = column(Name(100))
    run_id: str = column(Name(LONGEST_RUN_ID), index=True)
    job: str = _node()
    parent_run_id: str | None = column(Name(LONGEST_RUN_ID), index=True)
    state: str = column(Name(10))
    first_at: int = _number()
    started_at: int | None = _number()
    ended_at: int | None = _number()
    datasets: dict[str, Any] = column(Document())
    """`inputs` and `outputs` say when each was first named, and `rows` each time and count."""


class StatedConcept(SQLModel, table=True):
    """A stated concept is a column's by the latest event that names its data set's concepts."""

    __tablename__ = "lineage_carriers"

    dataset: str = _node(primary_key=True)
    node: str = _node(primary_key=True)
    concept: str = column(Name(LONGEST_IDENTIFIER), index=True)


class AssignedConcept(SQLModel, table=True):
    """An assigned concept is one that a steward has given a column."""

    __tablename__ = "lineage_assignments"

    node: str = _node(primary_key=True)
    organization: str = column(Name(100))
    label: str = column(Name(500))
    concept: str = column(Name(LONGEST_IDENTIFIER), index=True)

    def audited_as(self, _session: Session) -> Subject:
        return Subject("column-concept", self.label, self.organization)


class StitchRow(SQLModel, table=True):
    __tablename__ = "lineage_stitches"

    id: str = column(Name(20), primary_key=True)
    organization: str = column(Name(100), index=True)
    kind: str = column(Name(12))
    source: str = _node()
    target: str = _node()
    label: str = column(Name(500))
    author: str = column(Name(200))
    created_at: datetime = created()

    def audited_as(self, _session: Session) -> Subject:
        return Subject("stitch", self.label, self.organization)


PROJECTED = (NodeRow, FacetRow, FacetGist, EdgeRow, SightingRow, RunRow, StatedConcept)
"""These tables can be made again from the log and the stitches."""
