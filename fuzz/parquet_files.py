"""Parquet in the forms that FCD's own writer does not make."""

import io
from collections.abc import Iterator
from datetime import datetime

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq


def parquet_samples() -> Iterator[bytes]:
    last = datetime.fromisoformat("9999-12-31")
    columns = {
        "id": pa.array([bytes(range(16))], pa.uuid()),
        "name": ["Köln".encode()],
        "p": [[{"until": last, "k": [1.0, 2.5]}, None]],
        "m": pa.array([[("a", [last])]], pa.map_(pa.string(), pa.list_(pa.timestamp("us")))),
    }
    for store_schema in (True, False):
        file = io.BytesIO()
        options = {"store_schema": store_schema, "use_deprecated_int96_timestamps": True}
        pq.write_table(pa.table(columns), file, compression="none", **options)
        yield file.getvalue()
    frame = pd.DataFrame({"id": ["a", "b", "c"]})
    yield frame.rename_axis("no").to_parquet()
    yield frame.set_axis([7, 3, 4]).to_parquet()
