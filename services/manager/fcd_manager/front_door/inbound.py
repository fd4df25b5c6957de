"""Deals with what applications write to their inbound topics."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import inf

from confluent_kafka import Message
from pydantic import ValidationError

from fcd.access import Caller
from fcd.bus.kafka.cluster import Cluster
from fcd.bus.kafka.records import Record, dead_letter
from fcd.errors import BusyError, FcdError, InputError, suggest
from fcd.front_door import Header
from fcd_manager import intake
from fcd_manager.context import Context
from fcd_manager.front_door import uploads
from fcd_manager.front_door.calls import CALLS, Call, Occasion, Publish, Reply
from fcd_manager.front_door.keeper import Keeper
from fcd_manager.front_door.letters import Letter
from fcd_manager.submission import Submission, attempt
from fcd_manager.throttle import Throttle

# What has been read waits in memory until all of it is stored.
_BYTES_AT_ONCE = 16 * 2**20

_log = logging.getLogger("fcd.kafka")

Sending = tuple[Letter, Submission]


class Inbound:
    group = "front-door"

    def __init__(self, context: Context, cluster: Cluster, keeper: Keeper) -> None:
        self._cluster, self._keeper, self._throttle = cluster, keeper, context.throttle
        # A sender that is ahead is not refused: its records wait in Kafka.
        self._context = replace(context, throttle=Throttle(inf, None))
        self._callers: dict[str, Caller] = {}
        """By inbound topic."""

    def topics(self) -> list[str]:
        inbound = {self._cluster.inbound(name): each for name, each in self._keeper.callers.items()}
        self._callers |= inbound
        return sorted(inbound)

    def must_wait(self, topic: str) -> bool:
        with self._context.database.read() as session:
            refusal = attempt(self._throttle.refuse_if_behind, session, self._callers[topic].name)
        return isinstance(refusal, BusyError)

    def outputs(self, batch: Sequence[Message]) -> Iterator[Record]:
        by_topic = defaultdict(list)
        for message in batch:
            by_topic[message.topic() or ""].append(self._letter(message))
        for topic, letters in by_topic.items():
            yield from self._answers(self._callers[topic], letters)

    def replies_to_poison(self, message: Message, reason: str) -> list[Record]:
        return self._letter(message).refusal(FcdError(reason))

    def _letter(self, message: Message) -> Letter:
        sender = self._callers[message.topic() or ""].name
        return Letter.of(message, sender, self._cluster.outbound(sender))

    def _answers(self, caller: Caller, letters: Sequence[Letter]) -> Iterator[Record]:
        """Submissions that follow each other are admitted together."""
        sendings: list[Sending] = []
        size = 0
        for letter in letters:
            opened = attempt(self._open, caller, letter)
            if isinstance(opened, Submission):
                sendings.append((letter, opened))
                size += _BYTES_AT_ONCE if opened.source.is_compressed else opened.source.size
            if size >= _BYTES_AT_ONCE or not isinstance(opened, Submission):
                yield from self._submit(caller, sendings)
                sendings, size = [], 0
            if not isinstance(opened, Submission):
                yield from self._answer(
                    letter, opened if isinstance(opened, FcdError) else attempt(opened)
                )
        yield from self._submit(caller, sendings)

    def _open(self, caller: Caller, letter: Letter) -> Submission | Callable[[], Reply]:
        if not letter.is_call:
            submission = letter.submission()
            source = submission.source
            self._context.limits.enforce("message_bytes", source.size, source.place)
            return submission
        arguments, _, content = (letter.message.value() or b"").partition(b"\n")
        call = self._call(caller, letter, arguments)
        occasion = Occasion(self._context, caller, content)
        if not isinstance(call, Publish):
            return partial(call.run, occasion)
        submission = call.submission(occasion, letter.place)
        if call.upload:
            uploads.remove_upload(self._context, caller, call.upload)
        return submission

    def _call(self, caller: Caller, letter: Letter, arguments: bytes) -> Call:
        name = letter.headers[Header.CALL]
        if name not in CALLS:
            raise InputError(f"there is no call '{name[:100]}'{suggest(name[:100], CALLS)}")
        if upload := letter.headers.get(Header.UPLOAD):
            hashes = arguments.decode(errors="replace").split()
            context = self._context
            arguments = uploads.assembled(
                context, caller, upload, hashes, name, "body_bytes"
            ).whole()
            uploads.remove_upload(context, caller, upload)
        try:
            return CALLS[name].model_validate_json(arguments or b"{}")
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, e['loc'])) or name}: {e['msg']}" for e in error.errors())
            raise InputError("; ".join(faults)) from error

    def _submit(self, caller: Caller, sendings: Sequence[Sending]) -> Iterator[Record]:
        if sendings:
            letters, submissions = zip(*sendings, strict=True)
            outcomes = intake.submit_all(self._context, caller, submissions)
            for letter, outcome in zip(letters, outcomes, strict=True):
                yield from self._answer(letter, outcome)

    def _answer(self, letter: Letter, outcome: Reply | FcdError) -> Iterator[Record]:
        if not isinstance(outcome, FcdError):
            yield from letter.replies(outcome)
            return
        yield from letter.refusal(outcome)
        # A caller waits for its answer. A plain producer may not, so its record is kept.
        if not letter.is_call:
            self._context.metrics.messages.labels("refused").inc()
            _log.warning("dead letter", extra={"sender": letter.sender, "code": outcome.code})
            yield dead_letter(letter.message, str(outcome), self._cluster)
