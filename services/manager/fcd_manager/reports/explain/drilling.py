"""Records that were published from a database's table or view, and how to drill on."""

import shlex
from collections.abc import Sequence

from fcd.databases import TableAddress
from fcd.scoring.sensitive import MASK
from fcd.values.text import name_key
from fcd_manager.history.showing.versions import Version


def drill_command(
    input_name: str, version: Version, key_terms: Sequence[str], *, has_copies: bool
) -> str | None:
    """It names the row by its key or, failing that, by its values: as sent, before any fix.

    The sender chose every word in it, so each is quoted for the shell.
    """
    if (address := TableAddress.parse(input_name)) is None:
        return None
    values = {
        column.name: version.sent[column.name] or ""
        for column in version.stored.shape.columns
        # The others are parts of an array or a JSON value, or a steward's.
        if not (column.repeated or "/" in column.name or column.is_added)
    }
    conditions = {
        name_key(term): f"{term}={value}"
        for term, value in values.items()
        if version.masked(term, value) != MASK and (term + value).isprintable()
    }
    is_alone = key_terms and not has_copies and set(key_terms) <= conditions.keys()
    words = [
        "fcd",
        "lineage",
        "drill",
        address.database.render_as_string(),
        "--view",
        address.table,
    ]
    for term in key_terms if is_alone else conditions:
        words += ["--where", conditions[term]]
    command = shlex.join([*words, "--ask-password"] if address.needs_password else words)
    return command if command.isprintable() else None
