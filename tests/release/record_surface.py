"""Adds what is new to the files in `surface/`: `python -m tests.release.record_surface`.

It removes nothing, since every later release must keep what an earlier one has recorded.
"""

from pathlib import Path

from tests.release.listings import LISTINGS

SURFACE = Path(__file__).with_name("surface")
_INDENT = "    "


def recorded(name):
    file, listing, parts = SURFACE / f"{name}.txt", {}, []
    for line in file.read_text("utf-8").splitlines() if file.exists() else ():
        if line.startswith(_INDENT):
            parts.append(line.removeprefix(_INDENT))
        else:
            parts = listing[line] = []
    return listing


def lacking(listing, other):
    """What the listing has and the other has not."""
    lines = [thing for thing in listing if thing not in other]
    for thing in filter(other.__contains__, listing):
        lines += [f"{thing}: {part}" for part in listing[thing] if part not in other[thing]]
    return lines


def record(name):
    listing = recorded(name)
    for thing, parts in LISTINGS[name]().items():
        listing[thing] = list(dict.fromkeys([*listing.get(thing, ()), *parts]))
    lines = []
    for thing, parts in listing.items():
        lines += [thing, *(_INDENT + part for part in parts)]
    SURFACE.mkdir(exist_ok=True)
    (SURFACE / f"{name}.txt").write_text("\n".join(lines) + "\n", "utf-8")


if __name__ == "__main__":
    for each in LISTINGS:
        record(each)
