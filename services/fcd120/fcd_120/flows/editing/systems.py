"""Stewards edit systems, whose flows follow a renaming."""

from collections.abc import Iterable, Sequence

from sqlmodel import Session, or_, select

from fcd.errors import ConflictError, FcdError, count_of
from fcd.values.text import clean_text
from fcd_120.flows.model import SYSTEM_TYPES, System, SystemSettings, checked_label, unknown
from fcd_120.flows.network import begin_change
from fcd_120.flows.tables import FlowRow, SystemRow
from fcd_runtime.storage.pages import Page, Paging

ALIAS_SEPARATOR = "|"


def list_systems(session: Session, organization: str, paging: Paging) -> Page[System]:
    query = select(SystemRow).filter_by(organization=organization)
    return paging.of(session, query, [SystemRow.name], _view)


def find_system(session: Session, organization: str, name: str) -> SystemRow:
    row = session.get(SystemRow, (organization, name))
    if row is None:
        known = select(SystemRow.name).filter_by(organization=organization)
        raise unknown("system", name, session.exec(known).all())
    return row


def set_system(
    session: Session,
    organization: str,
    name: str,
    settings: SystemSettings,
    *,
    is_new: bool = False,
) -> System:
    """Create the system, or change it unless it must be new."""
    begin_change(session, organization)
    name = checked_label(name, "a system")
    row = session.get(SystemRow, (organization, name))
    if row and is_new:
        raise ConflictError(f"there is a system '{name}' already")
    if row is None:
        if settings.type is None:
            raise FcdError(f"the new system '{name}' needs a type: {', '.join(SYSTEM_TYPES)}")
        row = SystemRow(organization=organization, name=name, type=settings.type)
    aliases = row.aliases if settings.aliases is None else checked_aliases(settings.aliases)
    if aliases != row.aliases:
        _refuse_taken_aliases(session, row, aliases)
    if settings.name is not None:
        _rename(session, row, checked_label(settings.name, "a system"))
    row.sqlmodel_update(settings.model_dump(include={"type", "description"}, exclude_none=True))
    row.aliases = aliases
    session.add(row)
    return _view(row)


def remove_system(
    session: Session, organization: str, name: str, *, with_flows: bool = False
) -> None:
    begin_change(session, organization)
    row = find_system(session, organization, name)
    flows = _flows_of(session, row)
    if flows and not with_flows:
        has = count_of(len(flows), "flow")
        raise ConflictError(f"'{name}' has {has}; remove them first, or remove it with its flows")
    for each in (*flows, row):
        session.delete(each)


def may_be_alias(text: str) -> bool:
    return ALIAS_SEPARATOR not in text and text.isprintable()


def checked_aliases(aliases: Iterable[str]) -> list[str]:
    cleaned = sorted(set(filter(None, map(clean_text, aliases))))
    for alias in cleaned:
        if not may_be_alias(alias):
            raise FcdError(f"'{alias}' cannot be an alias: it is one line without '|'")
    return cleaned


def alias_taken(alias: str, owner: str) -> ConflictError:
    return ConflictError(f"the alias '{alias}' belongs to the system '{owner}'")


def _refuse_taken_aliases(session: Session, row: SystemRow, aliases: list[str]) -> None:
    query = select(SystemRow.name, SystemRow.aliases).filter_by(organization=row.organization)
    for name, theirs in session.exec(query):
        if name != row.name and (taken := set(aliases).intersection(theirs)):
            raise alias_taken(min(taken), name)


def _rename(session: Session, row: SystemRow, name: str) -> None:
    if name == row.name:
        return
    if session.get(SystemRow, (row.organization, name)):
        raise ConflictError(f"there is a system '{name}' already")
    for flow in _flows_of(session, row):
        flow.producer = name if flow.producer == row.name else flow.producer
        flow.consumer = name if flow.consumer == row.name else flow.consumer
    if row not in session:
        session.add(row)
        session.flush()  # a new one is entered under the name given, which may just have gone
    row.name = name


def _flows_of(session: Session, row: SystemRow) -> Sequence[FlowRow]:
    at_an_end = or_(FlowRow.producer == row.name, FlowRow.consumer == row.name)
    query = select(FlowRow).filter_by(organization=row.organization).where(at_an_end)
    return session.exec(query).all()


def _view(row: SystemRow) -> System:
    return System.model_validate(row, from_attributes=True)
