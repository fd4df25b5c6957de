"""`fcd check --from --to` takes its vocabularies and registered lists from the dictionary."""

from collections.abc import Iterable

from fcd.lexicon import Gap
from fcd.rules.document import Node
from fcd.rules.lists import ReferenceList
from fcd.rules.model import Rule
from fcd.scoring.plan import Plan
from fcd.tables.table import Shape
from fcd_app.installation import open_database
from fcd_app.settings import load_settings
from fcd_dictionary.lists.reference_lists import list_finder
from fcd_dictionary.terms.lexicons import VocabularyChoice, with_lexicons
from fcd_dictionary.terms.unknown_terms import note_gaps
from fcd_dictionary.terms.vocabularies import find_vocabulary
from fcd_runtime.callers import OPERATOR


def translated(
    plan: Plan, shape: Shape, sender: str, receiver: str | None, language: str | None
) -> Plan:
    with open_database(load_settings()) as database, database.read() as session:
        for name in filter(None, [sender, receiver, *(p.rules.vocabulary for p in plan.parties)]):
            find_vocabulary(session, OPERATOR, name)
        names = [column.name for column in shape.columns]
        reader = VocabularyChoice(receiver, language) if receiver else None
        return with_lexicons(session, plan, names, VocabularyChoice(sender), reader)


def registered_list(source: Node, rule: Rule) -> ReferenceList | None:
    """Find a list of the default organization."""
    with open_database(load_settings()) as database, database.read() as session:
        return list_finder(session, OPERATOR.owner())(source, rule)


def queue_for_stewards(gaps: Iterable[Gap]) -> None:
    with open_database(load_settings()) as database, database.write() as session:
        note_gaps(session, gaps)
