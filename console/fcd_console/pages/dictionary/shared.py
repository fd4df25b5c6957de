"""What the dictionary's pages share."""

from typing import Any

from fastapi import Response

from fcd_console import forms
from fcd_console.addresses import local_or_home, url
from fcd_console.page_requests import PageRequest
from fcd_dictionary.terms.unknown_terms import count_unknown


def section(request: PageRequest, template: str, **values: Any) -> Response:
    """A page under the tabs, which show the length of the queue."""
    with request.db.read() as session:
        values["waiting"] = count_unknown(session, request.caller)
        values["vocabularies"] = forms.vocabulary_names(session, request.caller)
    return request.page(f"dictionary/{template}.html", **values)


def concept_address(identifier: str) -> str:
    return url("dictionary", "concept", identifier=identifier)


def way_back(request: PageRequest, otherwise: str) -> str:
    """To the list that the steward is working through, if a link names one."""
    asked = request.query.get("back")
    return local_or_home(asked) if asked else otherwise
