"""The dictionary's pages share these tabs and addresses."""

from typing import Any

from fastapi import Response

from fcd_console import forms
from fcd_console.addresses import local_or_home, url
from fcd_console.page_requests import PageRequest
from fcd_dictionary.terms.unknown_terms import count_unknown


def section(request: PageRequest, template: str, **values: Any) -> Response:
    """Render a page under the tabs, which show the length of the queue."""
    values["waiting"] = request.read(count_unknown)
    values["vocabularies"] = forms.vocabulary_names(request)
    return request.page(f"dictionary/{template}.html", **values)


def concept_address(identifier: str) -> str:
    return url("dictionary", "concept", identifier=identifier)


def way_back(request: PageRequest, otherwise: str) -> str:
    """Lead back to the list that the steward is working through, if a link names one."""
    asked = request.query.get("back")
    return local_or_home(asked) if asked else otherwise
