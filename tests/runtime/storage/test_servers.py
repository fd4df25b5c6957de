"""A store gives the same answers whatever its server's locale, limits and maker."""

import base64
import random
from contextlib import closing

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlmodel import SQLModel, select

from fcd.errors import LimitError
from fcd_120.lineage.accepting import record_events
from fcd_120.lineage.names import column_id, node_id
from fcd_120.lineage.queries.nodes import columns_of
from fcd_120.lineage.tables import NodeRow
from fcd_app.migrations import bring_up_to_date, start_at
from fcd_runtime.storage.columns import LongText, Name
from fcd_runtime.storage.database import Database
from tests.services.fcd120.exchanges.suppliers import run_event
from tests.support.server import Server

DANISH = {
    "postgresql": "LOCALE_PROVIDER icu ICU_LOCALE 'da-DK' TEMPLATE template0",
    "mariadb": "COLLATE utf8mb4_danish_ci",
    "mysql": "COLLATE utf8mb4_danish_ci",
}
FIELDS = [f"c{n}" for n in range(1000)]


def with_facet(facet, job="load", namespace="db"):
    event = run_event(job, writes=(namespace, "wide"))
    event["outputs"][0]["facets"] = facet
    return event


def undo_collations(database):
    """As the tables were before they had a collation of their own."""
    with database.engine.begin() as connection:
        inspector, quote = sa.inspect(connection), connection.dialect.identifier_preparer.quote
        for table in set(inspector.get_table_names()) - {"alembic_version"}:
            declared, changes = SQLModel.metadata.tables[table].c, []
            for each in inspector.get_columns(table):
                name, kind = quote(each["name"]), declared[each["name"]].type
                if connection.dialect.name == "postgresql" and isinstance(kind, Name):
                    changes.append(f'ALTER {name} TYPE VARCHAR({kind.length}) COLLATE "default"')
                elif connection.dialect.name != "postgresql" and isinstance(kind, LongText):
                    null = "" if each["nullable"] else "NOT NULL"
                    changes.append(f"MODIFY {name} LONGTEXT CHARSET utf8mb4 {null}")
            if changes:
                connection.exec_driver_sql(f"ALTER TABLE {table} {', '.join(changes)}")


@pytest.mark.parametrize(
    ("kind", "is_upgraded"),
    [("postgresql", False), *((kind, True) for kind in DANISH)],
)
def test_a_danish_store_finds_every_column_and_tells_names_apart(request, kind, is_upgraded):
    with closing(Database(request.getfixturevalue(kind).new_database(DANISH[kind]))) as database:
        start_at(database, "0010")
        if is_upgraded:
            undo_collations(database)
        bring_up_to_date(database)
        schema = {"schema": {"fields": [{"name": name} for name in FIELDS]}}
        events = [with_facet(schema), *(with_facet({}, namespace=n) for n in ("DB", "db "))]
        assert {each.status for each in record_events(database, "default", events)} == {"stored"}
        dataset = node_id("default", "dataset", "db", "wide")
        assert any(column_id("", name).startswith("aa") for name in FIELDS)  # the Danish å
        with database.read() as session:
            assert sorted(each.field for each in columns_of(session, dataset)) == sorted(FIELDS)
            ids = session.exec(select(NodeRow.id).order_by(NodeRow.id)).all()
            assert ids == sorted(ids)
            named = select(NodeRow.id).filter_by(namespace="db", kind="dataset")
            assert session.exec(named).all() == [dataset]
            connection = session.connection()
            assert compare_metadata(MigrationContext.configure(connection), SQLModel.metadata) == []
            inspector = sa.inspect(connection)
            assert not [
                (table, each["name"])
                for table in SQLModel.metadata.tables
                for each in inspector.get_columns(table)
                if isinstance(each["type"], sa.VARCHAR if kind == "postgresql" else sa.String)
                and not str(each["type"].collation).endswith(("C", "_bin"))
            ]


@pytest.mark.parametrize("kind", ["mariadb", "mysql"])
def test_a_statement_is_refused_just_where_the_server_would_hang_up(request, kind):
    url = request.getfixturevalue(kind).new_database()
    with closing(Database(url)) as database, database.engine.connect() as connection:
        room = 2**24 - len("SELECT LENGTH('')") - 2
        text = "é" * (room // 2) + "a" * (room % 2)
        assert connection.scalar(sa.text("SELECT LENGTH(:t)"), {"t": text}) == room
        with pytest.raises(LimitError, match="max_allowed_packet"):
            connection.scalar(sa.text("SELECT LENGTH(:t)"), {"t": text + "a"})
        assert connection.scalar(sa.text("SELECT 1")) == 1


@pytest.mark.parametrize("kind", ["mariadb", "mysql"])
def test_a_server_refuses_what_its_store_cannot_take_and_goes_on(request, kind, tmp_path):
    large = base64.b64encode(random.Random(1).randbytes(13_000_000)).decode()
    with Server(tmp_path, database=request.getfixturevalue(kind).new_database()) as server:
        erp, crm = server.app("--steward"), server.app()
        server.feed(erp, crm, {"key": ["id"], "rules": [{"term": "name", "max_length": 4}]})
        huge, url = with_facet({"own": {"text": large}}), f"{server.url}/api/v1/lineage"
        alone = erp.http.post(url, json=huge)
        assert (alone.status_code, "max_allowed_packet" in alone.text) == (422, True)
        told = erp.http.post(f"{url}/batch", json=[run_event("a"), huge, run_event("b")]).json()
        assert told["summary"]["successful"] == 2
        assert [(each["index"], each["retriable"]) for each in told["failed_events"]] == [
            (1, False)
        ]

        records = [{"id": "a", "name": "🦆"}, {"id": "A", "name": "too long"}]
        erp.client.publish(records, crm.name)
        result = crm.client.receive(30)
        assert (result.passed["name"].to_list(), result.quarantined.height) == (["🦆"], 1)
        result.ack()
        assert len(server.listed("lineage", "exchanges")) == 1
        server.command("backup", tmp_path / "backup.zip")
    assert "outage" not in server.log
