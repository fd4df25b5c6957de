"""What can run the checks."""

from fcd.errors import FcdError

LOCAL, SPARK = ENGINES = ("local", "spark")


def checked_engine(name: str) -> str:
    if name not in ENGINES:
        raise FcdError(f"unknown engine '{name}'; there are '{LOCAL}' and '{SPARK}'")
    return name
