"""The schema and its types on SQLite, PostgreSQL and MariaDB."""

import os

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlmodel import SQLModel, select

from fcd.errors import FcdError
from fcd_app.cli import main
from fcd_app.migrations import LATEST, bring_up_to_date, configuration, start_at
from fcd_dictionary.terms.search_index import hits, write_pages
from fcd_dictionary.terms.tables import Concept, Term, Vocabulary
from fcd_manager.access.tables import Organization
from fcd_runtime.storage.database import Database
from tests.support.dictionaries import SUPPLIERS
from tests.support.forks import Fork
from tests.support.server import Server


@pytest.mark.slow
def test_the_migrations_give_the_tables_that_the_code_declares(database_url):
    database = Database(database_url)
    bring_up_to_date(database)
    with database.engine.begin() as connection:
        assert compare_metadata(MigrationContext.configure(connection), SQLModel.metadata) == []
        assert ScriptDirectory.from_config(configuration(connection)).get_current_head() == LATEST
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(FcdError, match="newer FCD"):
        bring_up_to_date(database)
    database.close()


@pytest.mark.slow
def test_several_processes_may_be_the_first_to_open_a_database(fcd, database_url, monkeypatch):
    monkeypatch.setenv("FCD_DATABASE", database_url)
    log = fcd.folder / "log"
    adding = [Fork(main, ["app", "add", name], os.environ, log) for name in "abc"]
    assert ([each.wait() for each in adding], log.read_text()) == ([0] * 3, "")
    assert len(fcd("app", "list", "--json").json) == 3


@pytest.mark.slow
def test_an_exchange_with_awkward_text(tmp_path, database_url):
    awkward = "🦆 '\"\\ %s \0"
    with Server(tmp_path, database=database_url) as server:
        server.command("dictionary", "import", server.write(".csv", SUPPLIERS))
        erp, crm = server.app("--vocabulary", "erp"), server.app("--vocabulary", "crm")
        server.feed(erp, crm, {"rules": [{"term": "Firma", "max_length": 2, "message": "🦆"}]})
        crm.client.request(erp.name, id="a")
        erp.client.receive(10).answer([{"Firma": awkward * 20_000, awkward: "1"}])
        result = crm.client.receive(10)
        assert result.quarantined.select("name", awkward).rows() == [(awkward * 20_000, "1")]
        result.reject(awkward)
        ids = {
            erp.client.publish([{"Firma": own_id}], crm.name, id=own_id)
            for own_id in ("a", "A", "a ")
        }
        assert len(ids) == 3
        page = erp.http.get("/messages", params={"limit": 3}).json()
        assert len(erp.http.get("/messages", params={"after": page["next"]}).json()["items"]) == 1


@pytest.mark.slow
def test_a_database_of_the_first_schema_opens_whole(fcd, database_url, monkeypatch):
    database = Database(database_url)
    start_at(database, "0001")
    with database.engine.begin() as connection:
        connection.exec_driver_sql("INSERT INTO organizations VALUES ('o')")
        connection.exec_driver_sql(
            "INSERT INTO feeds (name, organization, source, source_organization, destination,"
            " destination_organization, is_agreed, is_automatic, is_retired, reader, withhold,"
            " engine)"
            " VALUES ('f', 'o', 'a', 'o', 'b', 'o', true, false, false, '{}', true, 'local')"
        )
    database.close()
    monkeypatch.setenv("FCD_DATABASE", database_url)
    (feed,) = fcd("feed", "list", "--json").json
    assert (feed["withhold"], feed["is_snapshot"], feed["keep_payloads"]) == (True, False, None)


def test_a_term_with_odd_spacing_is_found_after_the_upgrade(database_url):
    database = Database(database_url)
    start_at(database, "0009")
    with database.write() as session:
        session.add(Organization(name="default"))
        session.flush()
        session.add_all(
            [
                Vocabulary(name="erp", organization="default"),
                Concept(identifier="X#1", organization="default"),
            ]
        )
        session.flush()
        terms = [
            Term(vocabulary="erp", folded=text, language="en", term=text, identifier="X#1")
            for text in ("valid\nfrom", "a b", "a  b", *(f"term {n}" for n in range(250)))
        ]
        session.add_all(terms)
        write_pages(session, "erp", terms)
    bring_up_to_date(database)
    with database.read() as session:
        folded = {term.term: term.folded for term in session.exec(select(Term))}
        found = {hit.folded for hit in hits(session, ["erp"], "a", None)}
        assert len(list(hits(session, ["erp"], "term", None))) == 250
    database.close()
    assert found == {"valid from", "a b", "a  b"} == {folded[t] for t in folded if "a" in t}


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_a_store_that_cannot_hold_all_text_is_refused(fcd, postgresql, monkeypatch, encoding):
    url = postgresql.new_database(f"ENCODING {encoding} LOCALE 'C' TEMPLATE template0")
    monkeypatch.setenv("FCD_DATABASE", url)
    done = fcd("app", "add", "erp")
    assert (done.status, f"is in {encoding}" in done.stderr) == (2, True), done.stderr
