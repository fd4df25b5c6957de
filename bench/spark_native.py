"""Workload W written by hand in Spark's own expressions, the speed to compare with."""

from functools import reduce
from operator import add

from pyspark.sql import Observation
from pyspark.sql import functions as sql

PATTERNS = {
    "vat": r"[A-Z]{2}[0-9]{9}",
    "iban": r"[A-Z]{2}[0-9]{2}[A-Z0-9]{11,30}",
    "email": r"[a-z0-9._]+@[a-z0-9.-]+\.[a-z]{2,}",
    "phone": r"\+[0-9]{1,3} [0-9]{6,12}",
}
LISTS = {"country": "countries.csv", "postcode": "postcodes.csv"}


def run(spark, data, folder, out):
    """Writes passed and failed rows with reasons as Parquet in one pass, and returns the counts."""
    records = spark.read.csv(data, header=True)
    columns = records.columns
    repeated = (
        records.groupBy("id").count().where("count > 1").select("id", sql.lit(1).alias("copy"))
    )
    records = records.join(sql.broadcast(repeated), "id", "left")
    fails = {
        f"{term}_required": sql.col(term).isNull() for term in ("name", "country", "vat", "email")
    }
    for term, pattern in PATTERNS.items():
        fails[f"{term}_pattern"] = sql.coalesce(
            ~sql.col(term).rlike(f"^{pattern}$"), sql.lit(False)
        )
    for term, file in LISTS.items():
        allowed = spark.read.csv(f"file://{folder / file}", header=True)
        allowed = allowed.select(sql.col("code").alias(term), sql.lit(1).alias(f"listed_{term}"))
        records = records.join(sql.broadcast(allowed), term, "left")
        fails[f"{term}_source"] = sql.col(term).isNotNull() & sql.col(f"listed_{term}").isNull()
    fails["id_unique"] = sql.col("copy").isNotNull()

    failures = reduce(add, (sql.col(name).cast("int") for name in fails))
    scored = records.select(*columns, *(each.alias(name) for name, each in fails.items()))
    scored = scored.withColumn("score", sql.round(100 - 100 * failures / len(fails), 1))
    passed = sql.col("score") == 100
    reasons = sql.concat_ws("; ", *(sql.when(sql.col(name), name) for name in fails))
    sums = [sql.count_if(sql.col(name)).alias(name) for name in fails]
    counts = Observation()
    scored = scored.observe(counts, *sums, sql.count_if(passed).alias("passed"))
    written = scored.select(*columns, "score", reasons.alias("reasons"), passed.alias("passed"))
    written.write.parquet(out, "overwrite", partitionBy="passed")
    return {name.replace("_", "."): count for name, count in counts.get.items()}
