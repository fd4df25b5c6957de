"""Each service has a lane for small messages, so that they never wait behind long work."""

from fcd.option_values import LOCAL, SPARK
from fcd_runtime.bus.envelope import MEASURE130, MEASURE140, SERVICES, Envelope
from fcd_runtime.storage.payloads import is_inline

SMALL, LARGE = "", "large"
MEASURERS = (MEASURE140, MEASURE130)
_LIGHT_BYTES = 8 * 2**20


def engine_at(service: str, envelope: Envelope) -> str:
    return envelope.engine if service in MEASURERS else LOCAL


def topic_at(service: str, envelope: Envelope) -> str:
    """Name the Kafka topic, without its prefix, in which the envelope waits for this service."""
    if engine_at(service, envelope) == SPARK:
        return _topic(service, SPARK)
    return _topic(service, lane_of(envelope))


def lane_of(envelope: Envelope) -> str:
    """Choose its lane. Many terms, many checks or long derived values make few bytes large."""
    is_heavy = envelope.is_slow or any(each.weight > _LIGHT_BYTES for each in envelope.messages)
    return LARGE if is_heavy or not is_inline(envelope.records) else SMALL


def topics_of(service: str, engine: str) -> list[str]:
    return [_topic(service, lane) for lane in ([SPARK] if engine == SPARK else [SMALL, LARGE])]


def _topic(service: str, lane: str) -> str:
    return f"{service}.{lane}" if lane else service


SERVICE_TOPICS = [
    *(topic for service in SERVICES for topic in topics_of(service, LOCAL)),
    *(topic for service in MEASURERS for topic in topics_of(service, SPARK)),
]
