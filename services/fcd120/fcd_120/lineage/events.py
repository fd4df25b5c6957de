"""OpenLineage events are read here. Only what gives one a place in the graph is required."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, TypeGuard

from fcd.errors import InputError, LimitError
from fcd.report.wording import visible
from fcd_120.lineage.names import NodeKind, NodeName
from fcd_120.lineage.tables import LONGEST_RUN_ID
from fcd_runtime.storage.columns import microseconds

_EVENT_TYPES = ("START", "RUNNING", "COMPLETE", "ABORT", "FAIL", "OTHER")
LONGEST_NAME = 4000
_MOST_EDGES = 250_000

_UUID = re.compile(r"[0-9A-Fa-f-]{36}")

Facets = dict[str, dict[str, Any]]


@dataclass(slots=True)
class EventNode:
    """An event's node is a job or a data set as that one event tells of it."""

    named: NodeName
    facets: Facets
    """A data set's `inputFacets` or `outputFacets` are among these: producers mix them up."""


@dataclass(slots=True)
class Event:
    """An event is a RunEvent, a JobEvent (without `run_id`) or a DatasetEvent (without `job`)."""

    at: int
    type: str = "OTHER"
    run_id: str | None = None
    run_facets: Facets = field(default_factory=dict)
    job: EventNode | None = None
    inputs: list[EventNode] = field(default_factory=list)
    outputs: list[EventNode] = field(default_factory=list)
    """A DatasetEvent has its data set here."""

    @property
    def nodes(self) -> list[EventNode]:
        return [*([self.job] if self.job else []), *self.inputs, *self.outputs]


def read_event(given: Any) -> Event:
    if not isinstance(given, dict):
        raise InputError("an event is a JSON object")
    run, job, dataset = given.get("run"), given.get("job"), given.get("dataset")
    if run is None and job is None and dataset is None:
        raise InputError("this is no OpenLineage event: it has no 'run', 'job' or 'dataset'")
    event = Event(_time(given.get("eventTime")))
    if run is None and job is None:
        event.outputs = [_node(dataset, "dataset", "dataset")]
    else:
        event.job = _node(job, "job", "job")
        event.inputs = _datasets(given, "inputs", "inputFacets")
        event.outputs = _datasets(given, "outputs", "outputFacets")
    if run is not None:
        run_id = _object(run, "run").get("runId")
        if not is_name(run_id, LONGEST_RUN_ID):
            raise _no_name(run_id, "run.runId", LONGEST_RUN_ID)
        event.run_id, event.run_facets = usual_run_id(run_id), _facets(run, "facets")
        event.type = _type(given.get("eventType"))
    _refuse_too_many_edges(event)
    return event


def is_name(text: Any, longest: int = LONGEST_NAME) -> TypeGuard[str]:
    return isinstance(text, str) and 0 < len(text) <= longest and "\0" not in text


def usual_run_id(run_id: str) -> str:
    return run_id.lower() if _UUID.fullmatch(run_id) else run_id


def _time(given: Any) -> int:
    if given is None:
        raise InputError("eventTime is missing")
    with suppress(ValueError, OverflowError):
        if isinstance(given, str):
            # Java adds the zone's name, as in +01:00[Europe/Paris].
            moment = datetime.fromisoformat(given.partition("[")[0].strip().upper())
            moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
            return microseconds(moment)
    raise InputError(f"eventTime is {_shown(given)}; write it like 2027-03-31T18:00:00Z")


def _type(given: Any) -> str:
    kind = str(given or "OTHER").upper()
    if kind not in _EVENT_TYPES:
        raise InputError(f"eventType is {_shown(given)}, and none of {', '.join(_EVENT_TYPES)}")
    return kind


def _datasets(event: dict[str, Any], side: str, own_facets: str) -> list[EventNode]:
    listed = event.get(side)
    if listed is None:
        return []
    if not isinstance(listed, list):
        raise InputError(f"{side} is not an array")
    return [_node(each, "dataset", f"{side}[{n}]", own_facets) for n, each in enumerate(listed)]


def _node(given: Any, kind: NodeKind, path: str, own_facets: str = "") -> EventNode:
    namespace, name = _object(given, path).get("namespace"), given.get("name")
    if namespace != "" and not is_name(namespace):
        raise _no_name(namespace, f"{path}.namespace")
    if not is_name(name):
        raise _no_name(name, f"{path}.name")
    facets = _facets(given, "facets") if "facets" in given else {}
    if own_facets and own_facets in given:
        facets |= _facets(given, own_facets)
    return EventNode(NodeName(kind, namespace, name), facets)


def _object(given: Any, path: str) -> dict[str, Any]:
    if not isinstance(given, dict):
        raise InputError(f"{path} is {'missing' if given is None else 'not an object'}")
    return given


def _no_name(given: Any, path: str, longest: int = LONGEST_NAME) -> InputError:
    if given is None or given == "":
        return InputError(f"{path} is missing")
    if not isinstance(given, str):
        return InputError(f"{path} is {_shown(given)}, and not a text")
    if len(given) > longest:
        return InputError(f"{path} has more than {longest:,} characters")
    return InputError(f"{path} holds a NUL character")


def _facets(holder: dict[str, Any], key: str) -> Facets:
    facets = holder.get(key)
    if not isinstance(facets, dict):
        return {}
    return {name: facet for name, facet in facets.items() if isinstance(facet, dict)}


def _refuse_too_many_edges(event: Event) -> None:
    edges = len(event.inputs) * len(event.outputs)
    for output in event.outputs:
        for name, key in (("columnLineage", "dataset"), ("lineage", "inputs")):
            if facet := output.facets.get(name):
                fields, for_all = facet.get("fields"), facet.get(key)
                if isinstance(fields, dict) and isinstance(for_all, list):
                    edges += len(fields) * len(for_all)
    if edges > _MOST_EDGES:
        raise LimitError(f"the event implies more than {_MOST_EDGES:,} edges")


def _shown(value: Any) -> str:
    return f"'{visible(str(value), 60)}'"
