"""Commands, feeds and requests share these values of options. Importing them loads no library."""

from fcd.errors import FcdError

LOCAL = "local"
SPARK = "spark"

CHARACTER_OPTIONS = ("delimiter", "quote", "escape")
WORDS = {"tab": "\t", "none": ""}
"""These words stand for characters that are hard to type."""


def characters_of(given: str) -> str:
    return WORDS.get(given.lower(), given.replace("\\t", "\t"))


def checked_engine(name: str) -> str:
    if name not in (LOCAL, SPARK):
        raise FcdError(f"unknown engine '{name}'; there are '{LOCAL}' and '{SPARK}'")
    return name
