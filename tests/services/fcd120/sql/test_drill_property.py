from random import Random

import pytest

from fcd_120.sql.drill import drill
from tests.services.fcd120.sql.reference import COLUMNS, Warehouse

VIEWS = {"sqlite": 40, "postgresql": 8, "mysql": 8}


@pytest.mark.slow
def test_random_views_drill_to_the_rows_that_the_reference_finds(source):
    random = Random(1)
    warehouse = Warehouse(random, has_full_join=source.kind != "mysql")
    count = VIEWS[source.kind]
    views = [warehouse.view(depth=random.choice([1, 2, 2, 3])) for _ in range(count)]
    source.run(";\n".join(warehouse.script))
    drilled = 0
    for view in (view for view in views if view.rows):
        values = random.choice(view.rows)[0]
        given = dict(zip(COLUMNS, values, strict=True))
        equal = [f"{name}={value}" for name, value in given.items() if value is not None]
        null = [name for name, value in given.items() if value is None]
        found = drill(source.url, view.sql, equal, null)
        drilled += 1
        sources = {each.name: sorted(map(tuple, each.rows), key=repr) for each in found.sources}
        assert (found.exact, sources) == (True, warehouse.sources_of(view, values)), view.sql
    assert drilled > count / 2
