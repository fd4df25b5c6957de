"""On the server's own machine, the client calls the manager directly, with no token."""

import json
import os
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import IO

from pydantic import BaseModel

from fcd.readers.source import Source
from fcd_manager.delivery import files, inbox, outbox
from fcd_manager.delivery.deliverer import deliver_ended, feeds_behind
from fcd_manager.delivery.export import export
from fcd_manager.feeds.log import Follower, until_done
from fcd_manager.manager import Manager
from fcd_manager.publish import submit
from fcd_manager.requests import requests
from fcd_manager.submissions.handovers import Handover
from fcd_manager.submissions.submission import Submission
from fcd_runtime.callers import Caller
from fcd_runtime.reader_settings import ReaderSettings
from icsapi.transport import Box, Json, Outgoing

_SECONDS_BETWEEN_LOOKS = 0.05


class LocalTransport:
    def __init__(self, manager: Manager, caller: Caller) -> None:
        self._intake, self._logs, self._caller = manager.intake, manager.logs, caller
        self._database, self._store = manager.database, manager.store
        self._lease_seconds = manager.lease_seconds

    def publish(self, outgoing: Outgoing) -> Json:
        given = dict(outgoing.parameters)
        reader = {name: given.pop(name, None) for name in ReaderSettings.model_fields}
        rules = outgoing.rules and Source("the rules", json.dumps(outgoing.rules).encode())
        source: Source
        if (reference := given.pop("reference", None)) is not None:
            source = Handover(self._store.blobs, self._caller, reference)
        elif isinstance(path := getattr(outgoing.content, "name", None), str):
            source = Source(outgoing.name, Path(path))
            given["location"] = os.path.abspath(path)  # noqa: PTH100 (links stay)
        else:  # in memory, or a temporary file without a path
            outgoing.content.seek(0)
            source = Source.of_stream(outgoing.name, outgoing.content)
        submission = Submission(
            source, **given, rules=rules or None, reader=ReaderSettings(**reader)
        )
        return _json(submit.submit(self._intake, self._caller, submission))

    def request(self, request: Json) -> Json:
        return _json(
            requests.open_request(self._intake, self._caller, requests.NewRequest(**request))
        )

    def result(self, message_id: str, wait: float) -> Json | None:
        find = partial(outbox.own_result, self._database, self._store, self._caller, message_id)
        return self._look(find, wait)

    def next_items(self, wait: float, lease: float | None, limit: int) -> Json | None:
        asked = self._caller, lease or self._lease_seconds, limit
        return self._look(partial(inbox.lease_many, self._database, self._store, *asked), wait)

    def records(self, feed: str, file: IO[bytes]) -> None:
        export(self._logs, self._caller, feed).write("parquet", file)

    def like(self, entity_set: str, record: Json, limit: int, reveal: bool) -> Json:
        from fcd_manager.entities.question import entities_like  # matching is slow to load

        asked = self._database, self._store, self._caller, entity_set, record
        return _json(entities_like(*asked, limit=limit, reveal=reveal))

    def download(self, box: Box, item_id: str, name: str, file: IO[bytes]) -> None:
        find = inbox.receivers_result if box == "inbox" else outbox.senders_result
        files.write_file(find(self._database, self._store, self._caller, item_id), name, file)

    def acknowledge(self, item_ids: Sequence[str]) -> None:
        inbox.acknowledge(self._logs, self._caller, *item_ids)

    def reject(self, item_id: str, reason: str) -> None:
        inbox.reject(self._logs, self._caller, item_id, reason)

    def extend_lease(self, item_id: str, seconds: float) -> None:
        inbox.extend_lease(self._database, self._caller, item_id, seconds)

    def decline(self, request_id: str, reason: str) -> None:
        requests.decline(self._logs, self._caller, request_id, reason)

    def close(self) -> None:
        """Do nothing, since whoever opened the database closes it."""

    def _look(self, find: Callable[[], BaseModel | None], wait: float) -> Json | None:
        if (found := find()) is None:
            time.sleep(min(wait, _SECONDS_BETWEEN_LOOKS))
            # A server may have stopped between a message's end and its delivery.
            for feed in feeds_behind(self._database, Follower.DELIVERY, self._caller.name):
                until_done(partial(deliver_ended, self._logs, feed))
            found = find()
        return None if found is None else _json(found)


def _json(view: BaseModel) -> Json:
    return view.model_dump(mode="json")
