"""Parquet and SQL, whose cells have types."""

import gzip
import io
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest
import sqlalchemy as sa

from fcd.databases import parse_url
from fcd.errors import FcdError, InputError
from tests.support.scoring import read


def parquet(columns):
    file = io.BytesIO()
    pl.DataFrame(columns).write_parquet(file)
    return file.getvalue()


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_parquet_cells_become_text(pack):
    columns = {
        "id": [81234567890123451],
        "price": [Decimal("1.50")],
        "day": [date(2024, 3, 1)],
        "at": [datetime(2024, 3, 1, 10, 30)],
        "ok": [True],
        "address": [{"zip": "01067", "tags": ["a", None]}],
        "sites": [[{"n": 1}, {"n": 2}]],
    }
    assert read(pack(parquet(columns)), "any name").collect().to_dicts() == [
        {
            "id": "81234567890123451",
            "price": "1.50",
            "day": "2024-03-01",
            "at": "2024-03-01T10:30:00",
            "ok": "true",
            "address/zip": "01067",
            "address/tags": ["a", None],
            "sites/n": ["1", "2"],
        }
    ]


def test_a_typed_cell_has_one_reading_whatever_the_rules_spelling(fcd):
    data = parquet({"kg": [1.234], "day": [date(2024, 3, 1)]})
    rules = """{decimal: ",", date_format: "%d.%m.%Y",
               rules: [{term: kg, type: number, max: 2}, {term: day, type: date}]}"""
    assert fcd.check(data, rules, file="in[1].parquet").status == 0


def test_records_are_numbered_across_parquet_batches(fcd):
    data = parquet({"id": [*range(120_000), 7]})
    done = fcd.check(data, "rules: [{term: id, unique: true}]", file="in.parquet")
    assert [example["row"] for example in done.check("id.unique")["examples"]] == [8, 120_001]


def test_damaged_parquet_is_refused(fcd):
    done = fcd.check(parquet({"a": [1]})[:-20], file="in.parquet")
    assert (done.status, "in.parquet: the data cannot be read" in done.stderr) == (2, True)


@pytest.fixture
def vendors(database_url):
    engine = sa.create_engine(parse_url(database_url))
    table = sa.Table(
        "Vendor List",
        sa.MetaData(),
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("name", sa.String(40)),
        sa.Column("kg", sa.Numeric(8, 3)),
        sa.Column("since", sa.Date),
    )
    with engine.begin() as connection:
        table.create(connection)
        rows = [(2, None, Decimal("1.234"), None), (1, "Łódź 100%", None, date(2024, 3, 1))]
        connection.execute(table.insert().values(rows))
    yield database_url, engine.dialect.identifier_preparer.quote("Vendor List")
    engine.dispose()


def test_a_table_is_read_in_key_order(fcd, vendors):
    rules = fcd.write("r.yaml", "rules: [{term: name, required: true}, {term: kg, check: kg < 2}]")
    done = fcd("check", vendors[0], "--table", "Vendor List", "--rules", rules, "--out", "out")
    assert [list(row.values())[:4] for row in done.records] == [
        ["1", "Łódź 100%", "", "2024-03-01"],
        ["2", "", "1.234", ""],
    ]
    assert done.column("dq_findings") == ["", "name.required"]


def test_a_query_is_sent_as_written_and_can_change_nothing(fcd, vendors):
    url, table = vendors
    assert fcd("check", url, "--query", f"DELETE FROM {table}").status == 2
    assert fcd("check", url, "--query", f"DROP TABLE {table}").status == 2
    query = f"SELECT id, ':x' AS tag FROM {table} WHERE name LIKE '%100%'"
    assert fcd("check", url, "--query", query, "--out", "out").column("tag") == [":x"]
    assert "nearest is 'Vendor List'" in fcd("check", url, "--table", "vendors").stderr


def test_a_password_is_never_shown(fcd, postgresql):
    url = postgresql.new_database().replace("fcd@", "fcd:hunter2@")
    for query in ("SELECT 1 AS a", "SELECT nonsense"):
        done = fcd("check", url, "--query", query, "--json")
        assert "fcd:***@" in done.stdout + done.stderr
        assert "hunter2" not in done.stdout + done.stderr


@pytest.mark.parametrize("password", ["hun@ter2", "hun@t/er2"])
def test_an_at_sign_in_a_password_is_not_taken_for_the_start_of_the_host(password):
    with pytest.raises(FcdError, match="write it as %40") as refusal:
        parse_url(f"postgresql://ann:{password}@127.0.0.1/erp")
    assert "er2" not in str(refusal.value)
    url = parse_url(f"postgresql://ann@firm:{password.replace('@', '%40')}@127.0.0.1/erp?a=b@c")
    assert (url.username, url.password, url.host) == ("ann@firm", password, "127.0.0.1")


def test_a_missing_sqlite_file_is_not_created(fcd):
    assert fcd("check", "sqlite:///absent.db", "--table", "t").status == 2
    assert not (fcd.folder / "absent.db").exists()


@pytest.mark.slow
def test_a_parquet_footer_that_is_damaged_anywhere_is_read_or_refused():
    whole = parquet({"id": ["a", "b"], "n": [1, 2]})
    footer = len(whole) - 8 - int.from_bytes(whole[-8:-4], "little")
    refusals = 0
    for place in range(footer, footer + 200):
        try:
            read(whole[:place] + b"\0" + whole[place + 1 :], "in.parquet").collect()
        except InputError:
            refusals += 1
    assert refusals > 20


def test_damage_that_would_end_the_process_is_refused_and_the_next_file_is_read():
    """A fuzzer made the file. For it, Polars asks for 2**61 bytes."""
    with pytest.raises(InputError, match="damaged"):
        read(Path(__file__).with_name("damaged.parquet").read_bytes(), "in.parquet")
    assert read(parquet({"id": ["a"]}), "in.parquet").collect().height == 1
