import os
from random import Random

from fcd_120.sql_views.drill import drill
from tests.sql_views.reference import COLUMNS, Warehouse

VIEWS = {"sqlite": 40, "postgresql": 12, "mysql": 12}


def black_boxes(step):
    yield from [f"{step.name}: {step.black_box}"] if step.black_box else ()
    for each in step.inputs:
        yield from black_boxes(each)


def test_random_views_drill_to_the_rows_that_the_reference_finds(source):
    random = Random(int(os.environ.get("DRILL_SEED", 1)))
    warehouse = Warehouse(random, has_full_join=source.kind != "mysql")
    count = int(os.environ.get("DRILL_VIEWS", VIEWS[source.kind]))
    views = [warehouse.view(depth=random.choice([1, 2, 2, 3])) for _ in range(count)]
    source.run(";\n".join(warehouse.script))
    drilled, inexact = 0, []
    for view in (view for view in views if view.rows):
        values = random.choice(view.rows)[0]
        given = dict(zip(COLUMNS, values, strict=True))
        equal = [f"{name}={value}" for name, value in given.items() if value is not None]
        null = [name for name, value in given.items() if value is None]
        found = drill(source.url, view.sql, equal, null)
        drilled += 1
        sources = {each.name: sorted(map(tuple, each.rows), key=repr) for each in found.sources}
        expected = warehouse.sources_of(view, values)
        if found.exact:
            assert sources == expected, (view.sql, given)
        else:
            inexact += black_boxes(found.view)
            assert all(set(rows) <= set(sources[name]) for name, rows in expected.items())
    assert drilled > count / 2
    assert inexact == []
