"""The reading options that name characters, and the words for those that are hard to type."""

CHARACTER_OPTIONS = ("delimiter", "quote", "escape")
WORDS = {"tab": "\t", "none": ""}


def characters_of(given: str) -> str:
    return WORDS.get(given.lower(), given.replace("\\t", "\t"))
