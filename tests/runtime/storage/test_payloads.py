import polars as pl
import pytest
from polars.testing import assert_frame_equal

from fcd.values.stacking import MANY_COLUMNS
from fcd_runtime.storage.blobs import Blobs
from fcd_runtime.storage.payloads import Payloads

SPARSE = pl.DataFrame(
    {f"c{n}": ["a", None, "c"] if n % 7 == 0 else [None] * 3 for n in range(MANY_COLUMNS)},
    schema={f"c{n}": pl.String for n in range(MANY_COLUMNS)},
)


@pytest.mark.parametrize("names", [SPARSE.columns, ["c8", "c7", "c1"], ["c1"]], ids=len)
def test_the_empty_columns_of_a_wide_table_come_back(tmp_path, names):
    payloads, wanted = Payloads(Blobs(tmp_path)), SPARSE.select(names)
    part = payloads.put("message", SPARSE, is_first=False)
    assert_frame_equal(payloads.get(part), SPARSE)
    assert_frame_equal(payloads.get(part, wanted.schema), wanted)
    is_chosen = pl.col("c0").is_not_null()
    chosen = payloads.some(part, wanted.schema, is_chosen)
    assert_frame_equal(chosen, SPARSE.filter(is_chosen).select(names))
