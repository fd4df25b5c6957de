"""Stored documents carry the version of their format, so that a later one is never misread."""

from typing import TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from fcd.errors import FcdError

Document = TypeVar("Document")


class _Versioned(BaseModel):
    format_version: int


def read_versioned(
    adapter: TypeAdapter[Document], text: str | bytes, known: int, what: str
) -> Document:
    """Read a type with a `format_version`. `what` names it for the user, as in "a result"."""
    try:
        document = adapter.validate_json(text)
    except ValidationError:  # a later format need not fit today's type
        refuse_if_newer(_Versioned.model_validate_json(text).format_version, known, what)
        raise
    refuse_if_newer(document.format_version, known, what)  # type: ignore[attr-defined]
    return document


def refuse_if_newer(version: int, known: int, what: str) -> None:
    if version > known:
        raise FcdError(f"{what} was written by a newer FCD; upgrade fcd-firewall")
