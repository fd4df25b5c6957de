"""`fcd check --engine spark` on workload W in a warm session, beside Spark's own expressions.

Every job reads CSV from HDFS and writes Parquet to it.
"""

import argparse
import contextlib
import io
import json
import os
import statistics
import tempfile
import time
from pathlib import Path

import fsspec
import spark_native
from measure import machine, make_workload

from deploy.hdfs import Hdfs
from fcd.spark.session import session
from fcd_app.cli import run

BASELINE = "Spark's own expressions"


def fcd_check(engine, data, folder, out):
    printed = io.TextIOWrapper(io.BytesIO(), write_through=True)
    options = ["--rules", str(folder / "rules.yaml"), "--out", out, "--engine", engine, "--json"]
    with contextlib.redirect_stdout(printed):
        run(["check", data, *options])
    report = json.loads(printed.buffer.getvalue())
    return {check["id"]: check["failed"] for check in report["checks"] if check["failed"]} | {
        "passed": report["passed"]
    }


def measure(rows, repeats, folder, hdfs):
    make_workload(rows, folder)
    data = f"{hdfs}/w{rows}.csv"
    with (folder / "suppliers.csv").open("rb") as source, fsspec.open(data, "wb") as copy:
        while chunk := source.read(2**24):
            copy.write(chunk)
    jobs = {
        BASELINE: lambda: spark_native.run(session(), data, folder, f"{hdfs}/native"),
        "fcd check --engine spark": lambda: fcd_check("spark", data, folder, f"{hdfs}/spark"),
        "fcd check": lambda: fcd_check("local", data, folder, f"{hdfs}/local"),
    }
    seconds, counts = {name: [] for name in jobs}, []
    for _ in range(repeats):
        for name, job in jobs.items():
            started = time.perf_counter()
            counts.append(job())
            seconds[name].append(time.perf_counter() - started)
    assert all(each == counts[0] for each in counts), counts
    return {name: statistics.median(each) for name, each in seconds.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", type=int, default=[1_000_000, 10_000_000])
    parser.add_argument("--repeats", type=int, nargs="+", default=[5, 3], help="for each size")
    options = parser.parse_args()
    os.environ.setdefault("PYSPARK_SUBMIT_ARGS", "--driver-memory 6g pyspark-shell")
    print(f"{machine()}; medians of {options.repeats}\n")
    print("| Rows | Job | s | Ratio |\n|--:|---|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        hdfs = Hdfs(folder)
        hdfs.start()
        try:
            measure(500_000, 2, folder, hdfs.url)  # to warm up
            for rows, repeats in zip(options.rows, options.repeats, strict=False):
                times = measure(rows, repeats, folder, hdfs.url)
                for job, seconds in times.items():
                    ratio = seconds / times[BASELINE]
                    print(f"| {rows:,} | {job} | {seconds:.1f} | {ratio:.2f} |", flush=True)
        finally:
            hdfs.kill()


if __name__ == "__main__":
    main()
