"""The example's jobs run before and after its feeds, and send events as schedulers would."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from fcd_120.exchanges.names import FullName
from fcd_runtime.storage.columns import now

SUPPLIERS_FILE = "/exports/suppliers.csv"

_ERP, _WAREHOUSE = "postgres://erp.example:5432", "postgres://analytics.example:5432"
_VENDORS, _BANKS = FullName(_ERP, "erp.public.lfa1"), FullName(_ERP, "erp.public.lfbk")
_SUPPLIERS, _PRODUCTS = (
    FullName("fcd", "suppliers.delivered"),
    FullName("fcd", "products.delivered"),
)
_DIMENSION = FullName(_WAREHOUSE, "analytics.marts.dim_supplier")
_INVOICES = FullName(_WAREHOUSE, "analytics.raw.invoices")
_SPECIFICATION = "https://openlineage.io/spec"
_PRODUCER = "urn:fcd:example"


@dataclass(frozen=True)
class ExampleColumn:
    dataset: FullName
    name: str
    expression: str | None = None


@dataclass(frozen=True)
class ExampleJob:
    name: FullName
    output: FullName
    columns: Mapping[str, ExampleColumn]

    def events(self, rows: int, *, fails: bool = False) -> list[dict[str, Any]]:
        """Give the events of a run that ends now."""
        inputs = dict.fromkeys(column.dataset for column in self.columns.values())
        output: dict[str, Any] = {**self.output._asdict(), "facets": self._facets()}
        if not fails:
            statistics = _facet("1-0-2/OutputStatisticsOutputDatasetFacet", rowCount=rows)
            output["outputFacets"] = {"outputStatistics": statistics}
        common = {
            "producer": _PRODUCER,
            "schemaURL": f"{_SPECIFICATION}/2-0-2/OpenLineage.json#/$defs/RunEvent",
            "run": {"runId": str(uuid.uuid4())},
            "job": self.name._asdict(),
            "inputs": [each._asdict() for each in inputs],
        }
        start = {"eventType": "START", "eventTime": (now() - timedelta(seconds=40)).isoformat()}
        end = {"eventType": "FAIL" if fails else "COMPLETE", "eventTime": now().isoformat()}
        return [common | start, common | end | {"outputs": [output]}]

    def _facets(self) -> dict[str, Any]:
        origins = {name: {"inputFields": [_origin(each)]} for name, each in self.columns.items()}
        fields = [{"name": name} for name in self.columns]
        return {
            "schema": _facet("1-1-1/SchemaDatasetFacet", fields=fields),
            "columnLineage": _facet("1-2-0/ColumnLineageDatasetFacet", fields=origins),
        }


def _facet(schema: str, **content: object) -> dict[str, object]:
    address = f"{_SPECIFICATION}/facets/{schema}.json"
    return {"_producer": _PRODUCER, "_schemaURL": address, **content}


def _origin(column: ExampleColumn) -> dict[str, object]:
    how = {"type": "DIRECT", "subtype": "IDENTITY"}
    if column.expression:
        how |= {"subtype": "TRANSFORMATION", "description": column.expression}
    return {**column.dataset._asdict(), "field": column.name, "transformations": [how]}


def _copied(dataset: FullName, names: str) -> dict[str, ExampleColumn]:
    return {name: ExampleColumn(dataset, name) for name in names.split()}


EXPORT = ExampleJob(
    FullName("airflow", "export_suppliers"),
    FullName("file", SUPPLIERS_FILE),
    _copied(_VENDORS, "LIFNR NAME1 LAND1 PSTLZ ORT01 WAERS ZTERM SMTP_ADDR")
    | _copied(_BANKS, "IBAN"),
)
DIMENSION = ExampleJob(
    FullName("dbt", "dim_supplier"),
    _DIMENSION,
    _copied(_SUPPLIERS, "supplier_id name country")
    | {"is_domestic": ExampleColumn(_SUPPLIERS, "country", "country = 'DE'")},
)
SPEND = ExampleJob(
    FullName("dbt", "spend_by_supplier"),
    FullName(_WAREHOUSE, "analytics.marts.spend_by_supplier"),
    _copied(_DIMENSION, "name country")
    | {"spend": ExampleColumn(_INVOICES, "amount", "SUM(amount)")},
)
LABELS = ExampleJob(
    FullName("airflow", "print_labels"),
    FullName("s3://labels", "items.parquet"),
    _copied(_PRODUCTS, "ItemNo Description Barcode"),
)
