"""pandas stores a frame's index as columns. A named one is data, and a row number is not."""

import json
import re
from contextlib import suppress

import polars as pl

_UNNAMED = re.compile(r"__index_level_\d+__|__null_dask_index__")


def with_index_as_data(frame: pl.LazyFrame, metadata: str | None) -> pl.LazyFrame:
    """Drop row numbers and copies of a column, and add an index that only the metadata holds."""
    schema = frame.collect_schema()
    unnamed = set(filter(_UNNAMED.fullmatch, schema))
    dropped = {name for name in unnamed if schema[name].is_integer()}
    added = []
    # Like pandas, pass over metadata that does not fit: other programs copy it without a look.
    with suppress(ValueError, LookupError, TypeError, OverflowError, RecursionError):
        described = json.loads(metadata or "")
        copies = {each["field_name"] for each in described["columns"] if each["name"] in schema}
        dropped |= unnamed & (copies - {each["name"] for each in described["columns"]})
        for index in described["index_columns"]:
            if isinstance(index, dict) and index["name"] not in (None, *schema):
                numbers = range(index["start"], index["stop"], index["step"])
                if len(numbers) == frame.select(pl.len()).collect().item():
                    added.append(pl.Series(str(index["name"]), numbers, pl.Int64))
    kept = frame.drop(pl.selectors.by_name(dropped))
    return kept.with_columns(added) if added else kept
