"""with_pandera.py DIR: workload W."""

import json

import job
import pandera.polars as pa
import polars as pl


def column(term):
    checks = [pa.Check.str_matches(job.PATTERNS[term])] if term in job.PATTERNS else []
    checks += [pa.Check.isin(job.LISTS[term], error="list")] if term in job.LISTS else []
    return pa.Column(str, checks, nullable=term not in job.REQUIRED, unique=term == "id")


records = pl.read_csv(job.DATA, infer_schema=False)
try:
    pa.DataFrameSchema({term: column(term) for term in job.TERMS}).validate(records, lazy=True)
except pa.errors.SchemaErrors as errors:
    failures = errors.failure_cases
named = failures.select(
    pl.col("index").cast(pl.UInt32), reasons=pl.col("column") + "." + pl.col("check")
)
reasons = named.group_by("index").agg(pl.col("reasons").str.join("; "))
judged = (
    records.with_row_index().join(reasons, "index", "left", maintain_order="left").drop("index")
)
passed = judged.filter(pl.col("reasons").is_null()).drop("reasons")
passed.write_csv(job.PASSED)
judged.drop_nulls("reasons").write_csv(job.FAILED)
print(json.dumps({"passed": passed.height, "failures": failures.height}))
