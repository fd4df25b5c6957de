"""What can run the checks."""

from fcd.errors import FcdError

LOCAL = "local"
SPARK = "spark"


def checked_engine(name: str) -> str:
    if name not in (LOCAL, SPARK):
        raise FcdError(f"unknown engine '{name}'; there are '{LOCAL}' and '{SPARK}'")
    return name
