"""The AsyncAPI 3 document of the mesh is made from the names and the models that the code uses."""

from collections.abc import Iterable
from typing import Any

from pydantic import TypeAdapter

from fcd import __version__
from fcd.front_door import MEANINGS, REPLY, KafkaHeader
from fcd.messages.model import NAMESPACE, MessageType
from fcd_manager.connectors.front_door.calls import CALLS
from fcd_runtime.bus.envelope import Envelope
from fcd_runtime.bus.kafka.cluster import DEAD_LETTERS, Cluster
from fcd_runtime.bus.kafka.records import NOTES, ORIGIN, REASON
from fcd_runtime.bus.lanes import SERVICE_TOPICS

Json = dict[str, Any]

_SCHEMAS = "#/components/schemas/{model}"
_ADDRESSING = (
    KafkaHeader.TO,
    KafkaHeader.CLIENT_ID,
    KafkaHeader.FEED,
    KafkaHeader.REQUEST_ID,
    KafkaHeader.RULE_SET,
    KafkaHeader.REFERENCE,
    KafkaHeader.SNAPSHOT,
)
_ABOUT = (KafkaHeader.MESSAGE_ID, KafkaHeader.SOURCE)

# By name: the message's type, its summary, the headers that it has, and those that it may have.
_OUTBOUND = {
    "receipt": (MessageType.RECEIPT, "It is stored.", (*_ABOUT, KafkaHeader.CLIENT_ID), ()),
    "result": (
        MessageType.RES,
        "Measured records, for their receiver or for their sender.",
        (
            *_ABOUT,
            KafkaHeader.TRANSFORMED_BY,
            KafkaHeader.COPY,
            KafkaHeader.FEED,
            KafkaHeader.SEQUENCE,
        ),
        (KafkaHeader.CLIENT_ID, KafkaHeader.REQUEST_ID),
    ),
    "request": (
        MessageType.REQ2_2,
        "A request for records.",
        (*_ABOUT, KafkaHeader.REQUEST_ID),
        (),
    ),
    "error": (
        MessageType.ERROR,
        "A message was refused or has failed, or a request was declined or has expired.",
        (KafkaHeader.ERROR,),
        (*_ABOUT, KafkaHeader.CLIENT_ID, KafkaHeader.REQUEST_ID),
    ),
}


def asyncapi_document(cluster: Cluster) -> Json:
    calls = {f"{name}-call": _call(name) for name in CALLS}
    inbound = {"message": _message(), **calls}
    outbound = {name: _announcement(*facts) for name, facts in _OUTBOUND.items()}
    outbound["reply"] = _reply()
    channels = {
        "inbound": _own_channel(cluster.inbound("{application}"), inbound),
        "outbound": _own_channel(cluster.outbound("{application}"), outbound),
        "lineage": _own_channel(cluster.lineage("{application}"), {"event": _lineage_event()}),
        **{
            name: _channel(cluster.topic(name), {"envelope": _envelope()})
            for name in SERVICE_TOPICS
        },
        DEAD_LETTERS: _channel(cluster.topic(DEAD_LETTERS), {"letter": _dead_letter()}),
    }
    operations = {
        "take-in": _operation("receive", "inbound", "The manager takes what an application sends."),
        "announce": _operation("send", "outbound", "The manager answers and delivers."),
        "take-lineage": _operation("receive", "lineage", "FCD.120 takes an application's events."),
        **{
            name: _operation("receive", name, f"Internal: {name} works.") for name in SERVICE_TOPICS
        },
        "set-aside": _operation("send", DEAD_LETTERS, "Internal: a record could not be handled."),
    }
    operations["take-in"]["reply"] = {"channel": {"$ref": "#/channels/outbound"}}
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": "FCD on Kafka",
            "version": __version__,
            "description": "An application writes to one topic of its own, and reads another.",
        },
        "servers": {
            f"broker-{number}": {"host": host.strip(), "protocol": "kafka"}
            for number, host in enumerate(cluster.brokers.split(","), start=1)
        },
        "channels": channels,
        "operations": operations,
        "components": {"schemas": _schemas()},
    }


def _schemas() -> Json:
    models: list[Any] = [Envelope, *CALLS.values()]
    adapters: list[Any] = [(model.__name__, "validation", TypeAdapter(model)) for model in models]
    schemas: Json = TypeAdapter.json_schemas(adapters, ref_template=_SCHEMAS)[1]["$defs"]
    return schemas


def _channel(address: str, messages: Json) -> Json:
    return {"address": address, "messages": messages}


def _own_channel(address: str, messages: Json) -> Json:
    name = {"description": "The application's name. A record's sender is whose topic it is in."}
    return {**_channel(address, messages), "parameters": {"application": name}}


def _operation(action: str, channel: str, summary: str) -> Json:
    return {"action": action, "channel": {"$ref": f"#/channels/{channel}"}, "summary": summary}


def _headers(required: Iterable[str], optional: Iterable[str] = (), **fixed: str) -> Json:
    """Describe a message's headers. `fixed` gives some their one value, by `KafkaHeader` name."""
    constants = {KafkaHeader[name]: value for name, value in fixed.items()}
    meanings = {**MEANINGS, **NOTES}
    properties = {
        name: {"type": "string", "description": meanings[name]}
        for name in (*constants, *required, *optional)
    }
    for name, value in constants.items():
        properties[name]["const"] = value
    return {"type": "object", "properties": properties, "required": [*constants, *required]}


def _xml(summary: str, headers: Json) -> Json:
    payload = {"type": "string", "description": f"An `md` element of {NAMESPACE}; see md-1.xsd."}
    return {
        "summary": summary,
        "contentType": "application/xml",
        "headers": headers,
        "payload": payload,
    }


def _message() -> Json:
    summary = "A master data message, gzipped or not. With a destination in the headers, any file."
    return _xml(summary, _headers((), _ADDRESSING))


def _announcement(
    kind: MessageType, summary: str, required: Iterable[str], optional: Iterable[str]
) -> Json:
    return _xml(summary, _headers(required, optional, TYPE=kind))


def _call(name: str) -> Json:
    return {
        "summary": CALLS[name].__doc__,
        "description": "The value is these arguments on one line, and then any content.",
        "contentType": "application/json",
        "headers": _headers([KafkaHeader.CALL_ID], [KafkaHeader.UPLOAD], CALL=name),
        "payload": {"$ref": _SCHEMAS.format(model=CALLS[name].__name__)},
    }


def _reply() -> Json:
    return {
        "summary": "One piece of the answer to a call: the JSON of the HTTP API, or a file.",
        "headers": _headers(
            [KafkaHeader.CALL_ID, KafkaHeader.PIECE], [KafkaHeader.ERROR], TYPE=REPLY
        ),
        "correlationId": {"location": f"$message.header#/{KafkaHeader.CALL_ID}"},
    }


def _lineage_event() -> Json:
    return {
        "summary": "An OpenLineage event, or an array of them. It gets no answer.",
        "contentType": "application/json",
        "payload": {"type": ["object", "array"]},
    }


def _envelope() -> Json:
    return {
        "summary": "Messages on their way. One that is too large is a `reference` to a blob.",
        "contentType": "application/json",
        "headers": _headers([*_ABOUT, KafkaHeader.TRANSFORMED_BY]),
        "payload": {"$ref": _SCHEMAS.format(model=Envelope.__name__)},
    }


def _dead_letter() -> Json:
    return {
        "summary": "The record as it came, with its own headers too.",
        "headers": _headers([REASON, ORIGIN], NOTES),
    }
