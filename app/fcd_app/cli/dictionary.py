"""`fcd dictionary` keeps concepts, vocabularies, terms and value maps."""

import io
from functools import partial
from typing import Annotated

import typer
from sqlmodel import Session, select

from fcd.errors import NOWHERE, FcdError, Place
from fcd_app.cli.input_options import InputOptions
from fcd_app.cli.installation import reading, writing
from fcd_app.cli.options import Organization, with_option_groups
from fcd_app.cli.terminal import AsJson, complain, print_text, say, show, show_table
from fcd_app.settings import load_settings
from fcd_dictionary.terms import terms, transfer, unknown_terms, value_maps, vocabularies
from fcd_dictionary.terms.editor import apply_entries
from fcd_dictionary.terms.entries import Entry
from fcd_dictionary.terms.search import search_terms
from fcd_dictionary.terms.tables import Concept, Vocabulary
from fcd_manager.access.applications import ensure_organization
from fcd_manager.feeds.last_messages import sent_together
from fcd_runtime.callers import OPERATOR
from fcd_runtime.storage.pages import every

app = typer.Typer(no_args_is_help=True)

_TERM_FIELDS = ("vocabulary", "term", "language", "identifier", "state", "preferred", "definition")


@app.command("import")
@with_option_groups
def import_file(
    file: str,
    as_json: AsJson = False,
    *,
    input_options: InputOptions,
) -> None:
    """Add and change terms from CSV or a workbook: all or nothing, and harmless to repeat.

    Columns: identifier, vocabulary, term; optionally language, definition, organization, state, \
preferred, value, shared_value. A new term without an identifier gets an IRDI.
    """
    opened = input_options.open(file, transfer.EXPECTED_TERMS)
    with writing(create=True) as session:
        changes = transfer.import_entries(
            session, OPERATOR, opened.table, Place(opened.name), load_settings().irdi_prefix
        )
        _create_named_organizations(session)
    for warning in changes.warnings:
        complain("warning", warning)
    show(changes, changes.in_words, as_json=as_json)


@app.command()
def export(vocabulary: Annotated[str | None, typer.Argument()] = None) -> None:
    """Print one vocabulary, or all, as CSV that `import` reads."""
    file = io.BytesIO()  # Polars would hide that a failure to write is a closed pipe
    with reading() as session:
        transfer.export_entries(session, OPERATOR, vocabulary, file)
    print_text(file.getvalue().decode())


@app.command()
def add(
    vocabulary: str,
    term: str,
    identifier: Annotated[str | None, typer.Option(help="Its concept; else a new one.")] = None,
    language: str | None = None,
    definition: str | None = None,
    preferred: Annotated[bool | None, typer.Option("--preferred/--synonym")] = None,
    organization: Organization = None,
    as_json: AsJson = False,
) -> None:
    """Add a term, or change or restore it. Prints its concept's identifier."""
    entry = Entry(
        identifier=identifier,
        vocabulary=vocabulary,
        term=term,
        language=language,
        definition=definition,
        organization=organization,
        state="active",
        preferred=preferred,
    )
    with writing(create=True) as session:
        concept = _apply(session, entry)
    show(concept, concept.identifier, as_json=as_json)


@app.command()
def move(
    vocabulary: str,
    term: str,
    identifier: Annotated[str | None, typer.Argument(help="Leave it out for a new one.")] = None,
    as_json: AsJson = False,
) -> None:
    """Give a term another concept, or a new one of its own."""
    with writing() as session:
        prefix = load_settings().irdi_prefix
        moved = terms.move_term(session, OPERATOR, vocabulary, term, identifier, prefix)
    show_table(moved, _TERM_FIELDS, as_json=as_json)


@app.command()
def retire(vocabulary: str, term: str, as_json: AsJson = False) -> None:
    """Make a term inactive: it is no longer translated."""
    with writing() as session:
        retired = terms.retire_term(session, OPERATOR, vocabulary, term)
    show_table(retired, _TERM_FIELDS, as_json=as_json)


@app.command("map")
def map_value(
    vocabulary: str,
    term: str,
    value: str,
    shared_value: Annotated[str | None, typer.Argument(help="Leave it out to unmap.")] = None,
) -> None:
    """Map one of a term's values to the value that vocabularies share, as Germany to DE."""
    with writing() as session:
        known = terms.find_term(session, OPERATOR, vocabulary, term)[0]
        if shared_value is None:
            value_maps.unmap_value(session, OPERATOR, vocabulary, term, value)
        else:
            facts = known.model_dump(include={"vocabulary", "term", "language"})
            _apply(session, Entry(**facts, value=value, shared_value=shared_value))


@app.command()
def search(
    text: Annotated[str, typer.Argument(help="In a term, identifier or definition.")] = "",
    vocabulary: str | None = None,
    as_json: AsJson = False,
) -> None:
    """List terms."""
    with reading() as session:
        found = every(partial(search_terms, session, OPERATOR, text, vocabulary))
        show_table(found, _TERM_FIELDS, as_json=as_json)


@app.command()
def concept(
    identifier: str,
    active: Annotated[bool | None, typer.Option("--restore/--retire")] = None,
    as_json: AsJson = False,
) -> None:
    """Show a concept with its terms and values; or retire it, with all its terms."""
    with writing() as session:
        if active is not None:
            terms.set_concept_state(session, OPERATOR, identifier, active=active)
        view = terms.show_concept(session, OPERATOR, identifier)
    show(view, f"{view.identifier}: {view.state}, owned by {view.organization}", as_json=as_json)
    if not as_json:
        show_table(view.terms, _TERM_FIELDS, as_json=False)
        for name, values in view.values.items():
            pairs = ", ".join(f"{own} = {shared}" for own, shared in values.items())
            say([f"{name}: {pairs}"])


@app.command()
def vocabulary(
    name: Annotated[str | None, typer.Argument(help="Create or change this one.")] = None,
    strict: Annotated[
        bool | None, typer.Option("--strict/--lenient", help="Refuse untranslatable terms.")
    ] = None,
    language: str | None = None,
    organization: Organization = None,
    as_json: AsJson = False,
) -> None:
    """List the vocabularies, or create or change one."""
    settings = vocabularies.VocabularySettings(strict=strict, language=language)
    with writing(create=name is not None) as session:
        if name is not None:
            shown = [vocabularies.set_vocabulary(session, OPERATOR, name, settings, organization)]
            _create_named_organizations(session)
        elif settings.model_dump(exclude_none=True):
            raise FcdError("name the vocabulary to change")
        else:
            listed = partial(vocabularies.list_vocabularies, session, OPERATOR, with_retired=True)
            shown = list(every(listed))
    fields = ["name", "organization", "version", "language", "strict", "retired_at"]
    show_table(shown, fields, as_json=as_json)


@app.command()
def unknown(as_json: AsJson = False) -> None:
    """List the terms that travelled untranslated, with likely concepts."""
    fields = ["vocabulary", "term", "kind", "identifier", "times_seen", "suggestions"]
    with reading() as session:
        queue = partial(unknown_terms.list_unknown, session, OPERATOR, recent=sent_together)
        show_table(every(queue), fields, as_json=as_json)


@app.command()
def dismiss(vocabulary: str, term: str) -> None:
    """Take a term off the queue of unknown terms."""
    with writing() as session:
        unknown_terms.dismiss(session, OPERATOR, vocabulary, term)


def _apply(session: Session, entry: Entry) -> terms.ConceptView:
    changes = apply_entries(session, OPERATOR, [(NOWHERE, entry)], load_settings().irdi_prefix)
    _create_named_organizations(session)
    return terms.show_concept(session, OPERATOR, changes.identifiers[0])


def _create_named_organizations(session: Session) -> None:
    for owner in (Vocabulary.organization, Concept.organization):
        for name in session.exec(select(owner).distinct()).all():
            ensure_organization(session, name)
