"""A rule keeps to its columns of a registered list while the list's columns change.

A rule that names none after a `#` is bound by its terms: to the columns of their names, or to all
the columns if there are as many. It keeps those for as long as the list has them.
"""

from collections.abc import Iterator, Sequence
from itertools import chain

from sqlmodel import Session, col, select

from fcd.errors import ConflictError, Place
from fcd.values.text import name_key
from fcd_dictionary.lists.tables import ListVersion
from fcd_dictionary.rule_sets.tables import RuleSetHead, RuleSetVersion

KeptColumns = dict[str, list[str]]
"""A rule's terms, as `_key` gives them, are mapped to the columns that the rule is bound to."""


def bound_columns(session: Session, version: ListVersion, terms: Sequence[str]) -> list[str] | None:
    """Find the columns for a rule with these terms. The list may have lost them since."""
    columns = version.column_names
    kept = (version.kept_columns or {}).get(_key(terms))
    if found := (kept and _among(kept, columns)) or _among(terms, columns):
        return found
    # Rules that come with a message, or that an earlier release stored, have no kept columns.
    own = select(ListVersion.column_names).filter_by(
        organization=version.organization, name=version.name
    )
    until = own.where(ListVersion.version <= version.version)
    headers = session.exec(until.order_by(col(ListVersion.version).desc())).all()
    by_name = (_among(terms, header) for header in headers)
    by_width = (list(header) for header in headers if len(header) == len(terms))
    return next(filter(None, chain(by_name, by_width)), None)


def columns_to_keep(
    session: Session, latest: ListVersion, columns: Sequence[str], place: Place
) -> KeptColumns | None:
    """Bind the stored rules for the version after the latest. No active one may lose a column."""
    if list(columns) == latest.column_names:
        return latest.kept_columns
    kept: KeptColumns = {}
    for rule_set, is_active, terms, named in _rules_on(session, latest):
        bound = named or bound_columns(session, latest, terms) or []
        had = [each for each in bound if _among([each], latest.column_names)]
        if (lost := [each for each in had if not _among([each], columns)]) and is_active:
            cause = f"the rule set '{rule_set}' uses the column '{lost[0]}', so it must stay"
            raise ConflictError(cause, place)
        if bound and not (named or lost) and bound != _among(terms, columns):
            kept[_key(terms)] = bound
    return kept or None


def _rules_on(
    session: Session, latest: ListVersion
) -> Iterator[tuple[str, bool, list[str], list[str]]]:
    """Give each rule that follows the list: its rule set, if that is active, terms and columns."""
    heads = select(RuleSetHead.name, RuleSetHead.active_version)
    active = set(map(tuple, session.exec(heads.filter_by(organization=latest.organization))))
    versions = select(RuleSetVersion.name, RuleSetVersion.version, RuleSetVersion.document)
    for name, number, document in session.exec(
        versions.filter_by(organization=latest.organization)
    ).all():
        for rule in document["rules"]:
            source = rule.get("source", "").strip()
            listed, _, named = source.partition("#")
            if listed == latest.name and source not in document.get("lists", ()):
                terms = [rule["term"]] if isinstance(rule["term"], str) else rule["term"]
                columns = [each.strip() for each in named.split(",")] if named else []
                yield name, (name, number) in active, terms, columns


def _among(wanted: Sequence[str], columns: Sequence[str]) -> list[str] | None:
    """Spell the columns as the list does, if it has them all."""
    names = {name_key(name): name for name in columns}
    found = [names[key] for key in map(name_key, wanted) if key in names]
    return found if len(found) == len(wanted) else None


def _key(terms: Sequence[str]) -> str:
    return "\n".join(map(name_key, terms))
