"""What the dictionary's pages share."""

from typing import Any

from fastapi import Response

from fcd_console import choices
from fcd_console.addresses import local_or_home, url
from fcd_console.visit import Visit
from fcd_dictionary.terms.unknown_terms import count_unknown


def section(visit: Visit, template: str, **values: Any) -> Response:
    """A page under the tabs, which show the length of the queue."""
    with visit.db.read() as session:
        values["waiting"] = count_unknown(session, visit.caller)
        values["vocabularies"] = choices.vocabulary_names(session, visit.caller)
    return visit.page(f"dictionary/{template}.html", **values)


def concept_address(identifier: str) -> str:
    return url("dictionary", "concept", identifier=identifier)


def way_back(visit: Visit, otherwise: str) -> str:
    """To the list that the steward is working through, if a link names one."""
    asked = visit.query.get("back")
    return local_or_home(asked) if asked else otherwise
