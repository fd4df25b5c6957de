"""relay.py PORT FILE: the least that a durable relay over HTTP must do. It checks nothing."""

import sqlite3
import sys
from typing import Annotated

import uvicorn
from fastapi import Body, FastAPI

database = sqlite3.connect(sys.argv[2], isolation_level=None, check_same_thread=False)
database.executescript(
    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE messages (body TEXT)"
)
api = FastAPI()


@api.get("/healthz")
def health():
    return "ok"


@api.post("/in")
def publish(body: Annotated[str, Body()]):
    return database.execute("INSERT INTO messages VALUES (?)", [body]).lastrowid


@api.post("/out")
def receive():
    return database.execute("DELETE FROM messages RETURNING body").fetchall()


uvicorn.run(api, port=int(sys.argv[1]), log_level="warning")
