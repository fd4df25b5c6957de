"""An application belongs to an organization, and is known by its tokens."""

import secrets
from collections.abc import Collection
from datetime import timedelta
from typing import Any

from pydantic import BaseModel, ConfigDict
from sqlalchemy import ColumnElement, bindparam, true
from sqlmodel import Session, col, or_, select
from sqlmodel.sql.expression import SelectOfScalar

from fcd.errors import ConflictError, NotFoundError, UnauthenticatedError, suggest
from fcd.names import checked_name, folded_name
from fcd_dictionary.terms.vocabularies import checked_language, find_vocabulary
from fcd_manager.access.tables import Application, Organization, Token
from fcd_runtime.callers import SET_PREFIX, Caller, Right, token_hash
from fcd_runtime.storage.columns import now
from fcd_runtime.storage.database import insert_if_absent
from fcd_runtime.storage.edits import twin_error
from fcd_runtime.storage.pages import Page, Paging


class ApplicationSettings(BaseModel):
    """These settings make or change an application. What is left out stays as it is."""

    model_config = ConfigDict(extra="forbid")

    vocabulary: str | None = None
    language: str | None = None
    """The terms come in this language, where the vocabulary has several."""
    is_steward: bool | None = None
    uses_kafka: bool | None = None
    """A new application may use the mesh's front door."""


class NewToken(BaseModel):
    token: str
    """The token is shown only this once."""


_IS_LIVE = or_(col(Token.ends_at).is_(None), col(Token.ends_at) > bindparam("now"))
_HOLDER = (
    select(Application.name, Application.organization, Application.is_steward)
    .join(Token)
    .where(Token.sha256 == bindparam("digest"), _IS_LIVE)
)


def authenticate(session: Session, token: str) -> Caller:
    parameters = {"digest": token_hash(token), "now": now()}
    holder = session.connection().execute(_HOLDER, parameters).first()
    if holder is None:
        raise UnauthenticatedError("the token is unknown or revoked")
    return Caller(
        holder.name, holder.organization, Right.STEWARD if holder.is_steward else Right.NONE
    )


def ensure_organization(session: Session, name: str) -> str:
    if session.get(Organization, name) is None:
        others = session.exec(select(Organization.name).where(Organization.name != name))
        if folded_name(name) in map(folded_name, others.all()):
            raise twin_error(name)
        insert_if_absent(session, Organization(name=name))
    return name


def add_application(
    session: Session,
    caller: Caller,
    name: str,
    settings: ApplicationSettings,
    organization: str | None = None,
) -> str:
    """Add an application, and give its first token. Only the token's hash is stored."""
    if session.get(Application, checked_name(name, "an application")):
        raise ConflictError(f"the name '{name}' is taken; choose another")
    owner = ensure_organization(session, caller.owner(organization))
    session.add(Application(name=name, organization=owner))
    session.flush()
    change_application(session, caller, name, settings)
    return _new_token(session, name)


def change_application(
    session: Session, caller: Caller, name: str, settings: ApplicationSettings
) -> Application:
    application = find_application(session, caller, name)
    if "vocabulary" in settings.model_fields_set:
        named = settings.vocabulary
        application.vocabulary = find_vocabulary(session, caller, named).name if named else None
    if "language" in settings.model_fields_set:
        application.language = checked_language(settings.language) if settings.language else None
    if settings.is_steward is not None:
        application.is_steward = settings.is_steward
    if settings.uses_kafka is not None:
        application.uses_kafka = settings.uses_kafka
    return application


def find_application(session: Session, caller: Caller, name: str) -> Application:
    found = session.get(Application, name)
    if found is None or name.startswith(SET_PREFIX) or not caller.may_see(found.organization):
        known = [each.name for each in list_applications(session, caller, Paging(limit=1000)).items]
        raise NotFoundError(f"there is no application '{name}'{suggest(name, known)}")
    return found


def list_applications(session: Session, caller: Caller, paging: Paging) -> Page[Application]:
    return paging.of(session, visible_applications(caller), [Application.name], lambda row: row)


def visible_applications(caller: Caller) -> SelectOfScalar[Application]:
    """Select the caller's applications. Those that stand for entity sets are nobody's to use."""
    query = select(Application).where(~col(Application.name).startswith(SET_PREFIX))
    return query.filter_by(organization=caller.organization) if caller.organization else query


def is_application_of(caller: Caller, column: Any) -> ColumnElement[bool]:
    """Test in a query whether the column names an application that the caller may see."""
    own = select(Application.name).filter_by(organization=caller.organization)
    return col(column).in_(own) if caller.organization else true()


def live_tokens(session: Session, names: Collection[str]) -> dict[str, list[Token]]:
    """Give the applications' tokens, the newest first. The caller's access is not checked."""
    theirs = select(Token).where(col(Token.application).in_(names), _IS_LIVE)
    found: dict[str, list[Token]] = {name: [] for name in names}
    for token in session.exec(theirs.order_by(col(Token.created_at).desc()), params={"now": now()}):
        found[token.application].append(token)
    return found


def rotate_token(session: Session, caller: Caller, name: str, grace_seconds: float = 0) -> str:
    """Give a new token. Earlier ones last through the grace, so programs can change over."""
    revoke_tokens(session, caller, name, grace_seconds)
    return _new_token(session, name)


def revoke_tokens(session: Session, caller: Caller, name: str, grace_seconds: float = 0) -> None:
    find_application(session, caller, name)
    end = now() + timedelta(seconds=grace_seconds)
    ends_later = or_(col(Token.ends_at).is_(None), col(Token.ends_at) > end)
    for token in session.exec(select(Token).filter_by(application=name).where(ends_later)).all():
        token.ends_at = end


def _new_token(session: Session, application: str) -> str:
    token = f"fcd_{secrets.token_hex(32)}"
    session.add(Token(sha256=token_hash(token), application=application))
    return token
