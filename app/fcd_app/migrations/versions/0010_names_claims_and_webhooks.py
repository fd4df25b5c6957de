"""This migration drops spacing from terms' keys, compacts claims, and notes who set a webhook."""

from collections.abc import Mapping

import sqlalchemy as sa
from alembic import op

from fcd.values.text import name_key
from fcd_runtime.storage import columns

revision = "0010"
down_revision = "0009"

_PAGE_LINES = 100

Key = tuple[str, str]


def upgrade() -> None:
    _mark_operators_webhooks()
    ledgers = sa.table("ledgers", sa.column("claimed_under"))
    # No rules have this name, so each feed's claims are made anew with its next message.
    op.execute(
        ledgers.update().where(ledgers.c.claimed_under.is_not(None)).values(claimed_under="")
    )

    terms = sa.table("terms", *map(sa.column, ("vocabulary", "folded", "language")))
    taken = set(map(tuple, op.get_bind().execute(sa.select(terms))))
    moved: dict[str, dict[Key, Key]] = {}
    for vocabulary, old, language in sorted(each for each in taken if name_key(each[1]) != each[1]):
        # Of two terms that differ only in spacing, the plainer one is found. Both are kept.
        if (new := (vocabulary, name_key(old), language)) not in taken:
            taken.add(new)
            own = terms.update().filter_by(vocabulary=vocabulary, folded=old, language=language)
            op.execute(own.values(folded=new[1]))
            moved.setdefault(vocabulary, {})[old, language] = new[1:]
    for vocabulary, keys in moved.items():
        _write_pages_anew(vocabulary, keys)


def _mark_operators_webhooks() -> None:
    for name in ("is_operators", "is_gone"):
        flag: sa.Column[bool] = sa.Column(
            name, sa.Boolean(), nullable=False, server_default=sa.false()
        )
        op.add_column("webhooks", flag)
    hooks = sa.table("webhooks", *map(sa.column, ("organization", "name", "is_operators")))
    facts = ("number", "actor", "organization", "action", "subject")
    log = sa.table("audit_entries", *map(sa.column, facts))
    aimed = sa.select(log).filter_by(action="webhook.aimed").order_by(log.c.number)
    actors = {(e.organization, e.subject): e.actor for e in op.get_bind().execute(aimed)}
    for (organization, subject), actor in actors.items():
        own = hooks.update().filter_by(organization=organization, name=subject)
        op.execute(own.values(is_operators=actor.startswith("operator:")))


def _write_pages_anew(vocabulary: str, moved: Mapping[Key, Key]) -> None:
    texts = ("vocabulary", "first_term", "first_language", "names", "texts")
    pages = sa.table("term_pages", *map(sa.column, texts), sa.column("terms", columns.Document()))
    lines = sorted(
        (moved.get(tuple(key), tuple(key)), text)
        for page in op.get_bind().execute(sa.select(pages).filter_by(vocabulary=vocabulary))
        for key, text in zip(page.terms, page.texts.split("\n"), strict=False)
    )
    op.execute(pages.delete().filter_by(vocabulary=vocabulary))
    for at in range(0, len(lines), _PAGE_LINES):
        keys, own = zip(*lines[at : at + _PAGE_LINES], strict=True)
        term, language = keys[0] if at else ("", "")
        names = "".join(f"\n{name_key(folded)}" for folded, _ in keys) + "\n"
        row = (vocabulary, term, language, names, "\n".join(own) + "\n", list(map(list, keys)))
        op.execute(pages.insert().values(row))
