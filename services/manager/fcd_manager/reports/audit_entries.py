"""The entries of the audit log are listed with sensitive keys and values masked."""

from collections import defaultdict
from collections.abc import Sequence

from sqlmodel import col, func, or_, select

from fcd.scoring.sensitive import MASK
from fcd.values.text import name_key
from fcd_manager.access.audit_log import RECORD, EntryView
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import Feed
from fcd_manager.history.showing.masking import Masking
from fcd_manager.history.storage.key_hashes import tokenizer
from fcd_manager.results.identity import KEY, spellings_of
from fcd_runtime.callers import Caller, Right
from fcd_runtime.storage.audit import AuditEntry
from fcd_runtime.storage.database import Database
from fcd_runtime.storage.pages import Page, Paging

_ACTORS = ("person", "application", "operator", "system")


def list_entries(
    database: Database,
    store: RecordStore,
    caller: Caller,
    paging: Paging,
    *,
    subject: str | None = None,
    actor: str | None = None,
    action: str | None = None,
) -> Page[EntryView]:
    """List entries, the newest first. `action` may be a kind, such as `feed` for `feed.changed`.

    The subject may be a record's key, and the actor may be spelled as the console shows it.
    """
    query = select(AuditEntry)
    if own := caller.organization:
        is_own = or_(AuditEntry.organization == own, AuditEntry.actor_organization == own)
        query = query.where(is_own)
    if actor is not None:
        name, _, kind = actor.lower().removesuffix(")").rpartition(" (")
        titles = [actor.lower(), f"{kind}:{name}", *(f"{k}:{actor.lower()}" for k in _ACTORS)]
        query = query.where(func.lower(AuditEntry.actor).in_(titles))
    if action is not None:
        of_kind = col(AuditEntry.action).startswith(f"{action}.", autoescape=True)
        query = query.where(or_(AuditEntry.action == action, of_kind))
    with database.snapshot() as session:
        if subject is not None:
            within = col(AuditEntry.subject).startswith(f"{subject}/", autoescape=True)
            tokens = set(map(tokenizer(session), spellings_of(subject)))
            of_record = (col(AuditEntry.subject).endswith(f"/{token}") for token in tokens)
            query = query.where(or_(AuditEntry.subject == subject, within, *of_record))
        page = paging.of(session, query, [AuditEntry.number], EntryView.of, descending=True)
        by_feed = defaultdict(list)
        for view in page.items:
            if view.action.startswith(f"{RECORD}.") and KEY in (view.after or ()):
                by_feed[view.subject.partition("/")[0]].append(view)
        for feed, views in by_feed.items():
            _mask(Masking(store, session, caller, session.get_one(Feed, feed)), views)
    return page


def _mask(masking: Masking, views: Sequence[EntryView]) -> None:
    """Mask by today's rules: a term may have become sensitive since, and an entry cannot change."""
    keys, is_viewer = [view.after[KEY] for view in views], masking.caller.right < Right.STEWARD
    names = zip(masking.titles(keys), masking.handles.of(keys), strict=True)
    for view, (title, handle) in zip(views, names, strict=True):
        view.key, view.handle = title, handle
        for told in filter(None, (view.before, view.after)):
            told[KEY] = view.key
            for term in told.get("values", ()):
                if is_viewer or name_key(term) in masking.sensitivity.terms:
                    told["values"][term] = MASK
