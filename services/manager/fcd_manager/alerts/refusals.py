"""A feed that refuses its sender's messages raises an alert, once a day for each kind of cause."""

from sqlmodel import Session, col, select

from fcd.access import Caller
from fcd.errors import BusyError, FcdError, OutputError, RuleError, VocabularyError
from fcd.lexicon import UntranslatedError
from fcd_dictionary.rule_sets.rule_sets import place_of
from fcd_manager.alerts.alerts import AlertKind, raise_alert
from fcd_manager.alerts.tables import Alert
from fcd_manager.feeds.tables import Feed, FeedLog, StoredRequest
from fcd_runtime.storage.columns import now
from fcd_runtime.storage.database import Database

_CAUSES = {
    "bad-input": "its records cannot be read",
    "limit": "it is larger than a limit allows",
    "bad-rules": "the rules that came with it cannot be used",
    "bad-terms": "a strict vocabulary cannot translate its terms",
    "conflict": "its id or its request has been used before",
    "not-found": "it names something that does not exist",
}
_SENDER_KNOWS = "the sender has the details, in its reply or beside the dropped file"


def alert_refusal(
    database: Database,
    sender: Caller,
    refusal: FcdError,
    *,
    to: str | None,
    feed: str | None = None,
    request_id: str | None = None,
) -> None:
    """Raise it on each feed that the message may have been meant for."""
    if isinstance(refusal, BusyError | OutputError):
        return  # the same message will be taken later
    about = f"{now():%Y-%m-%d} {refusal.code}"
    known = select(Alert.feed).filter_by(kind=AlertKind.REJECTED.value, about=about)
    with database.read() as session:
        meant = _feeds_meant(session, sender, to, feed, request_id)
        new = [each for each in meant if not session.exec(known.filter_by(feed=each.name)).first()]
    for each in new:
        text = f"a message was refused: {_cause(each, refusal)}"
        with database.write(durable=False) as session:
            raise_alert(session, each, AlertKind.REJECTED, about, text)


def _feeds_meant(
    session: Session, sender: Caller, to: str | None, feed: str | None, request_id: str | None
) -> list[Feed]:
    own = select(Feed).filter_by(source=sender.name, source_organization=sender.organization)
    was_open = col(Feed.is_agreed) | col(Feed.name).in_(select(FeedLog.feed))
    feeds = list(session.exec(own.filter_by(is_retired=False).where(was_open)))
    if request_id and request_id.isalnum() and (request := session.get(StoredRequest, request_id)):
        to, feed = request.requester, feed or request.feed
    feeds = [each for each in feeds if to in (None, each.destination)]
    if named := [each for each in feeds if each.name == feed]:
        return named
    return feeds if to or len(feeds) == 1 else []


def _cause(feed: Feed, refusal: FcdError) -> str:
    """A refusal may quote the file, so only those about the stewards' own work are passed on."""
    if not feed.is_agreed:
        return "the feed waits for the other organization's agreement"
    is_in_rules = isinstance(refusal, RuleError) and refusal.place == place_of(feed.rule_set or "")
    is_in_terms = isinstance(refusal, VocabularyError)
    if is_in_rules or (is_in_terms and not isinstance(refusal, UntranslatedError)):
        return str(refusal)
    return f"{_CAUSES.get(refusal.code, 'it does not fit the feed')}; {_SENDER_KNOWS}"
