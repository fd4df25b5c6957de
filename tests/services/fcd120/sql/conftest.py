import pytest
import sqlalchemy as sa

from fcd.databases import parse_url


class Source:
    """Somebody's database."""

    def __init__(self, location):
        self.location, self.url = location, parse_url(location)
        self.kind = self.url.get_backend_name()

    def run(self, script):
        engine = sa.create_engine(self.url, poolclass=sa.NullPool)
        with engine.execution_options(no_parameters=True).begin() as connection:
            for statement in filter(str.strip, script.split(";\n")):
                connection.exec_driver_sql(statement)
        return self


@pytest.fixture
def source(database_url):
    return Source(database_url)


@pytest.fixture
def sqlite_source(tmp_path):
    return Source(f"sqlite:///{tmp_path / 'erp.db'}")


@pytest.fixture
def postgresql_source(postgresql):
    return Source(postgresql.new_database())


@pytest.fixture
def mariadb_source(mariadb):
    return Source(mariadb.new_database())
