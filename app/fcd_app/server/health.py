"""How each service is, as far as a manager can tell."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from fcd_console.host import ServiceState
from fcd_manager.manager import Manager
from fcd_runtime.bus.envelope import FCD110, FCD120, MANAGER, MEASURE130, MEASURE140

if TYPE_CHECKING:
    from fcd_runtime.bus.kafka.cluster import Cluster

_TITLES = {
    MANAGER: "Manager",
    FCD110: "Terms (110)",
    MEASURE140: "Completeness (140)",
    MEASURE130: "Accuracy (130)",
    FCD120: "Provenance (120)",
}
_SECONDS_TO_WAIT = 2


def service_states(manager: Manager, parts: Sequence[Callable[[], bool]]) -> list[ServiceState]:
    if manager.cluster is not None:
        return _in_the_mesh(manager.cluster)
    is_up = all(is_ready() for is_ready in parts)
    return [ServiceState(title, is_up) for title in _TITLES.values()]


def _in_the_mesh(cluster: "Cluster") -> list[ServiceState]:
    """A service runs as many times as its consumer group has members."""
    admin, groups = cluster.admin(), {cluster.topic(name): name for name in _TITLES}
    answers = admin.describe_consumer_groups(list(groups), request_timeout=_SECONDS_TO_WAIT)
    if any(answer.exception() for answer in answers.values()):
        return [ServiceState("Kafka", False, "no service can be reached")]
    states = [ServiceState("Kafka", True)]
    for group, name in groups.items():
        copies = len(answers[group].result().members)
        states.append(
            ServiceState(_TITLES[name], copies > 0, f"{copies} copies" if copies > 1 else "")
        )
    return states
