"""Gives sound inputs to start from: the examples, and what FCD's own writers make of them."""

import gzip
import io
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from harness import EXAMPLES
from workbooks import samples

_ROWS = (
    "id;9999-T#02-A#1;9999-T#02-A#1/@unit;9999-T#02-B#1;9999-T#02-B#1/@lang\r\n"
    'S1;1.5;mm;"Köln; ""Nord""";de\r\nS2;;;x;\r\n'
)
_NESTED = {"id": "S1", "n": 1.5, "tags": ["a", None], "banks": [{"iban": "1", "k": [1, 2]}, {}]}
_TEXTS = [
    _ROWS,
    f"sep=;\nSuppliers\n\n{_ROWS}",
    'id,name,mass\n,,[kg]\nA1,Oak\nWorks,2\n"A2,Elm,3"\nid,name,mass\nTotal,,5\n(2 rows)\n',
    'id, zip, note\nA1, ="01067", "a,1\nb"\nA2, \\N, x\n',
    "List 1\n-------\n|No|Sum|\n-------\n|01| 2-|\n|* | 2-|\n-------\nList 2\n|No|Sum|\n",
    "id,note\n1,see\nPage 2\n2,Oak\nWorks, Inc\n3\nK-17,one\\ntwo\n",
    json.dumps([_NESTED, {}]),
    json.dumps({"items": [_NESTED], "links": [[1]], "more": [[1, 2]]}),
    json.dumps({"count": 1, "data": {"items": [_NESTED]}}, indent=1),
    json.dumps({"S1": _NESTED, "S2": _NESTED}),
    f"{json.dumps(_NESTED)}\n" * 2,
    '<?xml version="1.0" encoding="ISO-8859-1"?><!DOCTYPE x SYSTEM "x.dtd"><x xmlns="urn:x">'
    '<by>erp</by><items><item no="1"><id>a</id><t>1</t><t>2</t></item><item/></items></x>',
    '<M><IDOC BEGIN="1"><E SEGMENT="1"><D>00000000</D></E><E><D>1</D></E></IDOC></M>',
    '<!DOCTYPE BMECAT [<!ENTITY % U "(UDX.A?)">]><BMECAT><ARTICLE><TAX>0.190</TAX><FEATURE>'
    "<FNAME>d</FNAME><FVALUE>1</FVALUE></FEATURE><FEATURE><FNAME>D</FNAME></FEATURE></ARTICLE></BMECAT>",
    '<x xmlns:i="http://www.w3.org/2001/XMLSchema-instance"><v><n i:type="xs:decimal">1.250</n>'
    "<v><m>1</m></v></v><v/></x>",
    '{"d":{"results":[{"__metadata":{"uri":"u"},"n":"2.500","b":{"__deferred":{"uri":"u"}}}]}}',
    '{"@odata.count":2,"value":[{"id":1,"@odata.etag":"e"},{"id":2,"@removed":{}}]}',
    '<!DOCTYPE BMECAT [<!ATTLIST ARTICLE mode CDATA "new">]><BMECAT><ARTICLE/></BMECAT>',
    "<LEIData><LEIRecords><LEIRecord><LEI>1</LEI></LEIRecord></LEIRecords></LEIData>",
    "<catalogueItem><tradeItem><gtin>1</gtin></tradeItem></catalogueItem>",
    '<md><head><type-message type="FCD.Eval140"/></head><data><a b="1">2</a></data></md>',
    '<md><data><property-value property-ref="a"><controlled-value value-ref="1"/>'
    "</property-value></data></md>",
]


def seeds_for(name: str) -> Iterator[bytes]:
    """Give the seeds that FCD takes for this format. One that FCD writes needs none of its own."""
    from fcd.errors import FcdError
    from fcd.readers import detect_format
    from fcd.readers.options import ReadOptions
    from fcd.readers.source import Source

    texts = [each.encode() for each in _TEXTS]
    others = [_ROWS.encode("utf-16"), _ROWS.encode("cp1252"), *map(gzip.compress, texts[::3])]
    examples = [each.read_bytes() for each in sorted(EXAMPLES.rglob("*")) if _is_data(each)]
    for content in [*texts, *others, *examples, *samples(), *_parquet_samples(), *_written()]:
        try:
            if detect_format(Source("seed", content), ReadOptions()) == name:
                yield content
        except FcdError:
            continue


def _is_data(path: Path) -> bool:
    return path.is_file() and path.suffix not in (".py", ".pyc", ".md", ".sh", ".yaml", ".html")


def _written() -> Iterator[bytes]:
    from fcd.writers import WRITERS

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "in.csv").write_bytes(_ROWS.encode())
        (folder / "rules.yaml").write_text("rules: [{term: id, required: true, values: [S1]}]")
        for each in WRITERS:
            options = ["--rules", "rules.yaml", "--out", each, "--format", each]
            command = [sys.executable, "-m", "fcd_app", "check", "in.csv", *options]
            subprocess.run(command, cwd=folder, capture_output=True, check=False)
        results = sorted(folder.glob("*/*"))
        yield from (path.read_bytes() for path in results if path.stem != "report")


def _parquet_samples() -> Iterator[bytes]:
    """Make Parquet in the forms that FCD's own writer does not make."""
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
