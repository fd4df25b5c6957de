"""The console's menu has sections, and each section has entries."""

from typing import NamedTuple

from fcd_runtime.callers import Right


class MenuEntry(NamedTuple):
    path: str
    """The path is the first segment of its pages' addresses, and the name of its icon."""
    title: str
    right: Right = Right.VIEWER


SECTIONS = {
    "": (
        MenuEntry("", "Overview"),
        MenuEntry("quarantine", "Quarantine"),
        MenuEntry("entities", "Entities"),
        MenuEntry("check", "Check a file", Right.STEWARD),
    ),
    "Curate": (
        MenuEntry("dictionary", "Dictionary"),
        MenuEntry("rules", "Rule sets"),
        MenuEntry("lists", "Reference lists"),
    ),
    "Trace": (
        MenuEntry("records", "Records"),
        MenuEntry("messages", "Messages"),
        MenuEntry("lineage", "Lineage"),
        MenuEntry("flows", "Concept flows"),
        MenuEntry("dead-letters", "Dead letters"),
        MenuEntry("audit", "Audit log"),
    ),
    "Set up": (
        MenuEntry("feeds", "Feeds"),
        MenuEntry("applications", "Applications"),
        MenuEntry("people", "People", Right.ADMIN),
    ),
}
