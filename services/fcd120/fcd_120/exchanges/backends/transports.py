"""Transports reach the backends in openlineage-python's configuration, and show each failure."""

import os
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from openlineage.client import OpenLineageClient, event_v2
from openlineage.client.facet_v2 import parent_run
from openlineage.client.transport import KafkaTransport, get_default_factory
from openlineage.client.transport.noop import NoopConfig, NoopTransport
from requests import Response, Session

from fcd.errors import FcdError, Place
from fcd_120.exchanges.backends.configuration import is_disabled
from fcd_120.exchanges.backends.failures import FailureKind, NotTakenError, failure_of
from fcd_120.exchanges.events.spec import Json

_CONFIGURATION = Place("the OpenLineage configuration")
_KAFKA_MILLISECONDS = 10_000


class BackendClient:
    """A client sends events to one backend, and raises `NotTakenError` unless it confirms them."""

    def __init__(self, name: str, config: Json) -> None:
        self.name = name
        self._transport = transport = get_default_factory().create(_confirming(config))
        self._openlineage = OpenLineageClient(transport=transport)
        if isinstance(transport, KafkaTransport):
            transport.producer = _ConfirmingProducer(transport.producer)  # type: ignore[assignment]

    @property
    def is_disabled(self) -> bool:
        return isinstance(self._transport, NoopTransport)

    def send(self, event: Json, *, is_forwarded: bool = False) -> None:
        """Send FCD's events with the client's filters, tags and facets, others' as they came."""
        try:
            if not is_forwarded:
                self._openlineage.emit(_typed(event))
            elif self._transport.kind == "transform" and "run" in event:
                self._transport.emit(_typed(event))  # a transformer works on the client's classes
            else:
                self._transport.emit(event)  # type: ignore[arg-type]
        except Exception as error:
            raise failure_of(error) from error

    def close(self) -> None:
        self._openlineage.close(_KAFKA_MILLISECONDS / 1000)


def configured_clients() -> list[BackendClient]:
    if is_disabled():
        return []
    named = os.environ.get("OPENLINEAGE_CONFIG")
    if named and not os.access(named, os.R_OK):  # the client would pass over it in silence
        raise FcdError(f"OPENLINEAGE_CONFIG names '{named}', which cannot be read")
    try:
        config = OpenLineageClient(transport=NoopTransport(NoopConfig())).config.transport or {}
        if "type" not in config:  # the client has put OPENLINEAGE_URL there, if it is set
            config = config.get("transports", {}).get("default_http", config)
        if config and "type" not in config:
            raise FcdError("its transport has no 'type'", _CONFIGURATION)
        if named and not config:
            raise FcdError("it is no YAML, or names no 'transport'", Place(named))
        clients = (
            [BackendClient(*each) for each in _parts(config.get("name"), config)] if config else []
        )
    except FcdError:
        raise
    except Exception as error:  # the client raises every kind
        raise FcdError(f"it cannot be used: {error}", _CONFIGURATION) from error
    if len({client.name for client in clients}) < len(clients):
        raise FcdError("two transports have one name; give each its own", _CONFIGURATION)
    return [client for client in clients if not client.is_disabled]


def _parts(name: str | None, config: Json) -> Iterator[tuple[str, Json]]:
    """Split a composite transport, which would count an event as sent once any part has it."""
    if config["type"] != "composite" or not config.get("continue_on_success", True):
        yield str(name or config["type"])[:100], config
    elif isinstance(parts := config["transports"], dict):
        for own_name, part in parts.items():
            yield from _parts(own_name, part) if part else ()
    else:
        for number, part in enumerate(parts, start=1):
            yield from _parts(part.get("name") or f"{part['type']}-{number}", part)


def _confirming(config: Json) -> Json:
    """Make a transport report each failure at once, since FCD does the retrying itself."""
    config = deepcopy(config)
    if config["type"] in ("http", "async_http"):
        config["type"] = "http"
        config.setdefault("retry", {"total": 1, "backoff_factor": 0, "status_forcelist": []})
        config["retry"].setdefault("respect_retry_after_header", False)
        config["session"] = Session()
        config["session"].hooks["response"].append(_refuse_lossy_redirect)
    elif isinstance(options := config.get("config"), dict) and "topic" in config:
        if not options.keys() & {"message.timeout.ms", "delivery.timeout.ms"}:
            options["message.timeout.ms"] = _KAFKA_MILLISECONDS
    elif config["type"] == "transform" and "transport" in config:
        config["transport"] = _confirming(config["transport"])
    return config


def _refuse_lossy_redirect(answer: Response, **_options: object) -> None:
    """Refuse any redirect but 307 and 308: after another, any page's 200 would count as taken."""
    status = answer.status_code
    if 300 <= status < 400 and not (status in (307, 308) and answer.is_redirect):
        raise NotTakenError(FailureKind.BACKEND, f"it answered {status}; give its final address")


class _ConfirmingProducer:
    """The producer raises for a record that the broker has not taken. The client only logs it."""

    def __init__(self, producer: Any) -> None:
        self._producer, self.flush = producer, producer.flush

    def produce(self, **record: Any) -> None:
        errors: list[Any] = []
        record["on_delivery"] = lambda error, _message: errors.append(error)
        self._producer.produce(**record)
        self._producer.flush()
        if errors[0] is not None:
            raise NotTakenError.from_kafka(errors[0])


def _typed(event: Json) -> event_v2.RunEvent:
    """Turn an event into the client's classes. Of the facets, it looks only into the parent."""
    facets, job = dict(event["run"].get("facets") or {}), event["job"]
    if (parent := facets.get("parent")) and "root" not in parent:
        facets["parent"] = parent_run.ParentRunFacet(
            run=parent_run.Run(runId=parent["run"]["runId"]),
            job=parent_run.Job(namespace=parent["job"]["namespace"], name=parent["job"]["name"]),
            producer=parent.get("_producer", ""),
        )
    return event_v2.RunEvent(
        eventType=event_v2.RunState(event.get("eventType") or "OTHER"),
        eventTime=event["eventTime"],
        producer=event.get("producer", ""),
        run=event_v2.Run(runId=event["run"]["runId"], facets=facets),
        job=event_v2.Job(job["namespace"], job["name"], facets=dict(job.get("facets") or {})),
        inputs=[event_v2.InputDataset(**each) for each in event.get("inputs") or ()],
        outputs=[event_v2.OutputDataset(**each) for each in event.get("outputs") or ()],
    )
