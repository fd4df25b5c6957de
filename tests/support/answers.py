"""A request and its answer, and all that the requester or the store gets to see of it."""

import base64
import io
import re
import sqlite3
import zipfile
from contextlib import closing

import polars as pl

from fcd_manager.delivery.files import MEDIA_TYPES


def terms_of(frame):
    return frame.select(name for name in frame.columns if not name.startswith("dq_"))


def content_of(data):
    """All the text in a file, also in a packed one."""
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return "".join(archive.read(name).decode() for name in archive.namelist())
    if data.startswith(b"PAR1"):
        return str(pl.read_parquet(data).to_dict(as_series=False))
    return data.decode(errors="replace")


class Exchange:
    def __init__(self, server, provider, requester):
        self.server, self.provider, self.requester = server, provider, requester

    def feed(self, rules, *options):
        return self.server.feed(self.provider, self.requester, rules, *options)

    def ask(self, *query, **demands):
        self.request_id = self.requester.client.request(self.provider.name, *query, **demands)
        return self

    def answer(self, records, rules=None):
        """The requester's result. A text is CSV."""
        records = self.server.write(".csv", records) if isinstance(records, str) else records
        self.id = self.provider.client.publish(records, rules=rules, request_id=self.request_id)
        result = self.requester.client.receive(30)
        assert (result.id, result.error) == (self.id, None)
        result.ack()
        return result

    @property
    def senders_report(self):
        return self.provider.client.result(self.id).report

    def all_that_is_received(self):
        http = self.requester.http
        replies = [http.get(f"/inbox/{self.id}/files/{name}") for name in MEDIA_TYPES]
        assert sum(reply.is_success for reply in replies) >= len(MEDIA_TYPES) - 2  # catalogues
        replies.append(http.get(f"/inbox/{self.id}").raise_for_status())
        return "".join(content_of(reply.content) for reply in replies)

    def all_that_is_stored(self):
        files = (self.server.home / "blobs" / "messages" / self.id).rglob("*")
        with closing(sqlite3.connect(self.server.home / "fcd.db")) as database:
            row = database.execute("SELECT envelope, result FROM messages WHERE id = ?", [self.id])
            stored = "".join(row.fetchone())
        for inline in re.findall(r'"inline":"([^"]+)"', stored):
            stored += str(pl.read_ipc_stream(base64.urlsafe_b64decode(inline)).rows())
        return stored + "".join(content_of(file.read_bytes()) for file in files if file.is_file())
