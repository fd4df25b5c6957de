"""The reading options that name characters, and the words for those that are hard to type."""

from fcd.errors import FcdError

CHARACTER_OPTIONS = ("delimiter", "quote", "escape")
WORDS = {"tab": "\t", "none": ""}


def characters_of(given: str) -> str:
    return WORDS.get(given.lower(), given.replace("\\t", "\t"))


LOCAL = "local"
SPARK = "spark"


def checked_engine(name: str) -> str:
    if name not in (LOCAL, SPARK):
        raise FcdError(f"unknown engine '{name}'; there are '{LOCAL}' and '{SPARK}'")
    return name
