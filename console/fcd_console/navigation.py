"""The menu."""

from typing import NamedTuple

from fcd_runtime.callers import Right


class Entry(NamedTuple):
    path: str
    """The first segment of its pages' addresses, and the name of its icon."""
    title: str
    right: Right = Right.VIEWER


SECTIONS = {
    "": (
        Entry("", "Overview"),
        Entry("quarantine", "Quarantine"),
        Entry("check", "Check a file", Right.STEWARD),
    ),
    "Curate": (
        Entry("dictionary", "Dictionary"),
        Entry("rules", "Rule sets"),
        Entry("lists", "Reference lists"),
    ),
    "Trace": (
        Entry("records", "Records"),
        Entry("messages", "Messages"),
        Entry("lineage", "Lineage"),
        Entry("flows", "Concept flows"),
        Entry("dead-letters", "Dead letters"),
        Entry("audit", "Audit log"),
    ),
    "Set up": (
        Entry("feeds", "Feeds"),
        Entry("applications", "Applications"),
        Entry("people", "People", Right.ADMIN),
    ),
}
