"""One module or package for each entry of the menu."""

from fcd_console.pages import (
    account,
    applications,
    audit,
    check,
    dead_letters,
    dictionary,
    feeds,
    flows,
    lineage,
    lists,
    messages,
    overview,
    people,
    quarantine,
    records,
    rules,
)

_PAGES = (
    account,
    feeds,
    overview,
    check,
    dictionary,
    rules,
    lists,
    quarantine,
    records,
    messages,
    lineage,
    flows,
    dead_letters,
    audit,
    applications,
    people,
)
ROUTERS = tuple(page.router for page in _PAGES)
