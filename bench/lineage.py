"""Lineage over HTTP: events in batches, and traces, beside a plain server on the same SQLite."""

import argparse
import json
import os
import random
import statistics
import sys
import tempfile
import time
import uuid
from pathlib import Path

import httpx
from exchange import fcd, serving
from measure import BENCH, FCD, machine

_TABLES, _INPUTS, _COLUMNS, _BATCH = 1005, 4, 8, 500
_FACET = {"_producer": "https://example.org/bench", "_schemaURL": "https://example.org/facet.json"}


def table(domain, number):
    return {"namespace": "postgres://warehouse:5432", "name": f"domain{domain}.table{number}"}


def sources_of(number):
    sources = [each for each in range(3 * number + 1, 3 * number + 4) if each < _TABLES]
    others = [each for each in range(number + 1, _TABLES) if each not in sources]
    return sources + random.Random(number).sample(others, _INPUTS - len(sources))


def upstream_of(start):
    """How many tables, and how many nodes if their jobs count too."""
    reached = {start}
    for number in range(start, _TABLES - _INPUTS):  # sources have higher numbers
        reached.update(sources_of(number) if number in reached else ())
    jobs = sum(number < _TABLES - _INPUTS for number in reached)
    return len(reached) - 1, len(reached) - 1 + jobs


def events_of_run(domain, number, day, chance):
    """A START with the data sets and the output's schema, and a COMPLETE with the row count."""
    sources = sources_of(number)
    fields = [{"name": f"column{each}", "type": "VARCHAR"} for each in range(_COLUMNS)]
    output = table(domain, number)
    common = {
        "producer": _FACET["_producer"],
        "schemaURL": "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/RunEvent",
        "run": {"runId": str(uuid.UUID(int=chance.getrandbits(128), version=4))},
        "job": {"namespace": "scheduler", "name": f"domain{domain}.load{number}"},
        "inputs": [table(domain, each) for each in sources],
    }
    schema = {"facets": {"schema": {**_FACET, "fields": fields}}}
    count = {"outputFacets": {"outputStatistics": {**_FACET, "rowCount": chance.randrange(10**6)}}}
    for kind, minute, told in (("START", 0, schema), ("COMPLETE", 5, count)):
        at = f"2027-01-{day:02}T02:{minute:02}:00Z"
        yield {"eventType": kind, "eventTime": at, **common, "outputs": [output | told]}


def batches(domains, day):
    """Each domain has 1,001 jobs of four inputs, all upstream of its first table."""
    chance = random.Random(day)
    events = [
        event
        for domain in range(domains)
        for number in range(_TABLES - _INPUTS)
        for event in events_of_run(domain, number, day, chance)
    ]
    bodies = [json.dumps(events[at : at + _BATCH]) for at in range(0, len(events), _BATCH)]
    return len(events), bodies


def rates(clients, count, bodies):
    """Batch by batch in turns, so that noise hits both alike."""
    seconds = [0.0] * len(clients)
    for body in bodies:
        for index, client in enumerate(clients):
            started = time.perf_counter()
            reply = client.post("/api/v1/lineage/batch", content=body)
            seconds[index] += time.perf_counter() - started
            assert reply.json()["status"] == "success"
    return [count / each for each in seconds]


def milliseconds(client, path, expected, **parameters):
    started = time.perf_counter()
    reply = client.get(path, params=parameters)
    taken = time.perf_counter() - started
    assert len(reply.json()["datasets"]) == expected
    return taken * 1000


def traces(ours, plain, domains, number):
    times, (tables, _) = {"latest": [], "past": [], "plain": []}, upstream_of(number)
    for turn in range(25):
        start = table(turn % domains, number)
        path = f"/v1/lineage/nodes/{ours.get('/v1/lineage/node', params=start).json()['id']}/trace"
        times["latest"].append(milliseconds(ours, path, tables, direction="up"))
        times["past"].append(milliseconds(ours, path, tables, direction="up", at="2027-01-01"))
        times["plain"].append(milliseconds(plain, "/upstream", tables, name=start["name"]))
    return {name: statistics.median(each) for name, each in times.items()}


def report(ours, plain, domains):
    print("| Measure | FCD | Plain server | Ratio |\n|---|--:|--:|--:|")
    for day, (name, some) in enumerate([("new jobs", domains), ("known jobs", min(domains, 8))], 1):
        own, least = rates([ours, plain], *batches(some, day))
        print(f"| events/s, {name} | {own:,.0f} | {least:,.0f} | {least / own:.1f} |")
    reaching = {number: upstream_of(number)[1] for number in range(20)}
    least_of_1000 = min((each for each in reaching if reaching[each] >= 1000), key=reaching.get)
    for number in (least_of_1000, 0):
        times = traces(ours, plain, domains, number)
        title = f"a trace of {reaching[number]:,} nodes"
        for key, name in (("latest", title), ("past", "the same as of a date")):
            own, least = times[key], times["plain"]
            print(f"| ms, {name} | {own:.0f} | {least:.0f} | {own / least:.1f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--domains", type=int, default=25, help="each has 4,004 edges")
    domains = parser.parse_args().domains
    edges = domains * (_TABLES - _INPUTS) * _INPUTS
    print(f"{machine()}; {edges:,} edges between data sets; batches of {_BATCH}")
    print("A trace's nodes are data sets and jobs; median of 25\n")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["FCD_HOME"] = str(Path(folder, "home"))
        headers = {"authorization": f"Bearer {fcd('app', 'add', 'a', '--steward')}"}
        baseline = [sys.executable, BENCH / "lineage_baseline.py"]
        with (
            serving(lambda port: [FCD, "serve", "--port", port]) as (url, _),
            serving(lambda port: [*baseline, port, Path(folder, "plain.db")]) as (plain_url, _),
            httpx.Client(base_url=url, headers=headers, timeout=600) as ours,
            httpx.Client(base_url=plain_url, timeout=600) as plain,
        ):
            report(ours, plain, domains)


if __name__ == "__main__":
    main()
