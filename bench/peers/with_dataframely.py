"""with_dataframely.py DIR: workload W."""

import json

import dataframely as dy
import job
import polars as pl


def column(term):
    allowed = pl.Series(job.LISTS[term]).implode() if term in job.LISTS else None
    return dy.String(
        nullable=term not in job.REQUIRED,
        regex=job.PATTERNS.get(term),
        check=None if allowed is None else lambda value: value.is_in(allowed),
    )


columns = {term: column(term) for term in job.TERMS if term != "id"}
schema = type("Suppliers", (dy.Schema,), {"id": dy.String(primary_key=True), **columns})
passed, failure = schema.filter(pl.read_csv(job.DATA, infer_schema=False))
passed.write_csv(job.PASSED)
details = failure.details()
rules = [name for name in details.columns if name not in job.TERMS]
reasons = [pl.when(pl.col(rule) == "invalid").then(pl.lit(rule)) for rule in rules]
failed = details.select(
    *job.TERMS, reasons=pl.concat_str(reasons, separator="; ", ignore_nulls=True)
)
failed.write_csv(job.FAILED)
print(json.dumps({"passed": passed.height, "failures": sum(failure.counts().values())}))
