"""A run's data sets are described with the facets on their columns and their quality."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from fcd.rules.model import Severity
from fcd_120.exchanges.events.spec import Json, facet, given
from fcd_120.exchanges.names import FullName
from fcd_runtime.exchanges import ColumnMapping, MappedCheck, MappedColumn

Terms = Literal["both", "sender", "receiver"]
"""An organization reads both data sets in its own terms, unless it has both ends."""


@dataclass(frozen=True)
class DatasetDescriber:
    """A describer makes the inputs and outputs of an event from a message's columns."""

    form: ColumnMapping
    terms: Terms = "both"

    def read(self, named: FullName, *, is_described: bool) -> Json:
        """Return an input. A table gets no schema, which would replace its own system's."""
        fields = {self._sent(field): field for field in self.form.fields if field.was_sent}
        return {**named._asdict(), "facets": _facets_of(fields, is_described=is_described)}

    def written(self, named: FullName, source: FullName, rows: int | None) -> Json:
        fields = {self._delivered(field): field for field in self.form.fields}
        facets = _facets_of(fields, is_described=True)
        made_of = {name: list(self._inputs(field, source)) for name, field in fields.items()}
        if lineage := {name: {"inputFields": each} for name, each in made_of.items() if each}:
            facets["columnLineage"] = facet("ColumnLineageDatasetFacet", fields=lineage)
        dataset = {**named._asdict(), "facets": facets}
        if rows is not None:
            statistics = facet("OutputStatisticsOutputDatasetFacet", rowCount=rows)
            dataset["outputFacets"] = {"outputStatistics": statistics}
        return dataset

    def quality(self, counts: Mapping[str, int], broken: Sequence[str]) -> Json:
        """Return the input's facets. They hold only counts: a minimum would be a record's value."""
        records = counts["records"]
        metrics = {
            self._sent(field): {"nullCount": records - counts[field.filled], "count": records}
            for field in self.form.fields
            if field.filled and field.was_sent
        }
        assertions = [self._assertion(check, counts) for check in self.form.checks]
        assertions += [
            {"assertion": limit, "name": limit, "success": False, "severity": "error"}
            for limit in broken
        ]
        return {
            "dataQualityMetrics": facet(
                "DataQualityMetricsInputDatasetFacet", rowCount=records, columnMetrics=metrics
            ),
            "dataQualityAssertions": facet(
                "DataQualityAssertionsDatasetFacet", assertions=assertions
            ),
        }

    def _assertion(self, check: MappedCheck, counts: Mapping[str, int]) -> Json:
        passed = counts[f"right {check.id}"]
        failed = counts[f"applied {check.id}"] - passed
        field = None if check.field is None else self.form.fields[check.field]
        return given(
            assertion=check.id.rpartition(".")[2],
            name=check.id,
            success=not failed,
            column=self._sent(field) if field and field.was_sent else None,
            severity="warn" if check.severity == Severity.WARN else "error",
            expected="0",
            actual=str(failed),
            params={"dimension": check.dimension, "passed": passed, "failed": failed},
        )

    def _inputs(self, field: MappedColumn, source: FullName) -> Iterator[Json]:
        how = {"type": "DIRECT", "subtype": "IDENTITY"}
        if field.formula or field.is_mapped:
            formula = field.formula if self.terms == "both" else "derived by the rules"
            words = formula if field.formula else "values mapped by the dictionary"
            how = {"type": "DIRECT", "subtype": "TRANSFORMATION", "description": words or ""}
        used = [self.form.fields[place] for place in field.derived_from] or [field]
        for each in used:
            if each.was_sent:
                yield {**source._asdict(), "field": self._sent(each), "transformations": [how]}

    def _sent(self, field: MappedColumn) -> str:
        return field.delivered_as if self.terms == "receiver" else field.sent_as

    def _delivered(self, field: MappedColumn) -> str:
        return field.sent_as if self.terms == "sender" else field.delivered_as


def verdicts(rows: int, quarantined: int) -> Json:
    """Return the facets on the quality of what is delivered."""
    all_passed = {"assertion": "passed", "name": "records.passed", "success": not quarantined}
    all_passed |= {"severity": "error", "expected": "0", "actual": str(quarantined)}
    return {
        "dataQualityMetrics": facet(
            "DataQualityMetricsDatasetFacet", rowCount=rows, columnMetrics={}
        ),
        "dataQualityAssertions": facet(
            "DataQualityAssertionsDatasetFacet", assertions=[all_passed]
        ),
    }


def _facets_of(fields: Mapping[str, MappedColumn], *, is_described: bool) -> Json:
    facets = {}
    if concepts := {name: {"concept": f.concept} for name, f in fields.items() if f.concept}:
        facets["fcd_concepts"] = facet("DatasetFacet", fields=concepts)
    if not (fields and is_described):
        return facets
    schema = [
        {"name": name, "type": "array<string>" if field.is_repeated else "string"}
        for name, field in fields.items()
    ]
    facets["schema"] = facet("SchemaDatasetFacet", fields=schema)
    if tags := [tag for name, field in fields.items() for tag in _tags(name, field)]:
        facets["tags"] = facet("TagsDatasetFacet", tags=tags)
    return facets


def _tags(name: str, field: MappedColumn) -> Iterator[Json]:
    """Yield a column's tags. Other backends show those, and know nothing of FCD's own facet."""
    if field.concept:
        yield {"key": "concept", "value": field.concept, "source": "FCD", "field": name}
    if field.is_sensitive:
        yield {"key": "sensitive", "value": "true", "source": "FCD", "field": name}
