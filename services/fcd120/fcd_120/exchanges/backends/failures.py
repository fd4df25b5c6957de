"""When a backend has not taken an event, the blame is the backend's, the event's or either's."""

from enum import Enum, auto
from typing import Any

from fcd.report.wording import visible

_REFUSALS = (400, 409, 413, 422)
_INTERNAL_ERROR = 500
_KAFKA_REFUSALS = ("MSG_SIZE_TOO_LARGE", "INVALID_RECORD", "RECORD_LIST_TOO_LARGE")
_BUGS = (TypeError, AttributeError, KeyError, ValueError)


class FailureKind(Enum):
    BACKEND = auto()
    """The backend would take no other event either."""
    EVENT = auto()
    """The backend will never take this event."""
    EITHER = auto()
    """Some backends answer 500 to an event that they cannot digest."""


class NotTakenError(Exception):
    """A backend has not taken an event. The text holds no address, which might hold a key."""

    def __init__(self, fault: FailureKind, cause: str) -> None:
        super().__init__(cause)
        self.fault = fault

    @classmethod
    def from_kafka(cls, error: Any) -> "NotTakenError":
        fault = FailureKind.EVENT if error.name() in _KAFKA_REFUSALS else FailureKind.BACKEND
        return cls(fault, f"Kafka answered: {error.str()}")


def failure_of(error: BaseException) -> NotTakenError:
    if isinstance(error, NotTakenError):
        return error
    if type(error).__name__ == "KafkaException":
        return NotTakenError.from_kafka(error.args[0])
    answer = getattr(error, "response", None)
    if (status := getattr(answer, "status_code", None)) is not None:
        fault = FailureKind.EITHER if status == _INTERNAL_ERROR else FailureKind.BACKEND
        words = visible(" ".join(getattr(answer, "text", "").split()), 300)
        cause = f"it answered {status}: {words}" if words else f"it answered {status}"
        return NotTakenError(FailureKind.EVENT if status in _REFUSALS else fault, cause)
    if isinstance(error, RuntimeError) and error.__cause__:
        return failure_of(error.__cause__)
    kind = type(error).__name__
    if "too many 500 error" in str(error):  # after retries that the configuration asks for
        return NotTakenError(FailureKind.EITHER, "it answered 500")
    if isinstance(error, _BUGS) and not isinstance(error, OSError):
        return NotTakenError(FailureKind.EITHER, f"the transport failed on the event: {kind}")
    return NotTakenError(FailureKind.BACKEND, f"it cannot be reached: {kind}")
