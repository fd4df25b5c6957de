"""People find an entity by its id or a key, and a record by its number."""

from collections.abc import Collection
from contextlib import suppress

from fcd.errors import NotFoundError
from fcd_manager.entities.showing.entities import entity_of_key
from fcd_manager.entities.showing.masking import SetMasking
from fcd_manager.entities.showing.views import KeyView
from fcd_manager.entities.storage.merges import present_id
from fcd_manager.history.storage.key_hashes import Handles

_LONGEST_ID = 18


class NamedKey(KeyView):
    handle: str
    """History knows the record by this, also if its key is masked."""


def find_entities(masking: SetMasking, text: str) -> list[int]:
    """Find the entities that have this id, or this whole key in a feed where it is no secret."""
    found = []
    if text.isascii() and text.isdigit() and len(text) <= _LONGEST_ID:
        with suppress(NotFoundError):
            found.append(present_id(masking.stored, int(text)))
    for feed in masking.stored.feeds:
        if not masking.has_sensitive_key(feed):
            with suppress(NotFoundError):
                found.append(entity_of_key(masking, feed, text))
    return list(dict.fromkeys(found))


def named_keys(masking: SetMasking, numbers: Collection[int]) -> dict[int, NamedKey]:
    """Name those of the records that the set holds."""
    stored, found = masking.stored, {}
    for (feed,), rows in stored.held("number", numbers).group_by("feed"):
        handles = Handles(stored.session, str(feed)).of(rows["key"].to_list())
        for row, handle in zip(rows.to_dicts(), handles, strict=True):
            found[row["number"]] = NamedKey(**vars(masking.key(row)), handle=handle)
    return found


def compared_terms(masking: SetMasking) -> list[str]:
    """Name the terms that are compared and no secret, in the order of the settings."""
    stored = masking.stored
    plain = {n for at, n in enumerate(stored.terms.names) if f"c{at}" not in masking.sensitive}
    return [name for term in stored.settings.terms for name in term.names if name in plain]
