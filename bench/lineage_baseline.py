"""The least that a lineage server can do: keep each event's text and its edges, and walk them.

It knows no tokens, runs, columns, dates or duplicates.
"""

import json
import sqlite3
import sys

import uvicorn
from fastapi import FastAPI, Request, Response

_UPSTREAM = """
WITH RECURSIVE reached(name) AS (
    SELECT ? UNION SELECT source FROM edges JOIN reached ON target = name
)
SELECT DISTINCT source, job, target FROM edges JOIN reached ON target = name
"""

api = FastAPI()
database = sqlite3.connect(sys.argv[2])
database.executescript("""
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    CREATE TABLE events (body);
    CREATE TABLE edges (source, job, target, PRIMARY KEY (target, source, job)) WITHOUT ROWID;
""")


@api.get("/healthz")
async def health():
    return {}


@api.post("/api/v1/lineage/batch")
async def take(request: Request):
    events = json.loads(await request.body())
    edges = [
        (source["name"], event["job"]["name"], target["name"])
        for event in events
        for source in event["inputs"]
        for target in event["outputs"]
    ]
    with database:
        database.executemany("INSERT INTO events VALUES (?)", [[json.dumps(e)] for e in events])
        database.executemany("INSERT OR IGNORE INTO edges VALUES (?, ?, ?)", edges)
    return {"status": "success"}


@api.get("/upstream")
async def upstream(name: str):
    edges = database.execute(_UPSTREAM, [name]).fetchall()
    return Response(json.dumps({"datasets": list({each[0] for each in edges}), "edges": edges}))


if __name__ == "__main__":
    uvicorn.run(api, port=int(sys.argv[1]), log_level="warning")
