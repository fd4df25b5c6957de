"""A record is known by its key, and a change of its values shows in its digest.

Both come from the record as it was sent, so a steward's fix changes neither. A feed that cleans
repairs the key, since its spellings mean one thing, but takes the digest of the sent values.
"""

import hashlib
import re
import struct
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import partial
from itertools import chain
from typing import Any
from weakref import WeakKeyDictionary

import polars as pl
from cachetools import cached

from fcd.cleaning.columns import SENT, beside
from fcd.expressions.naming import ColumnNaming
from fcd.expressions.terms import Term
from fcd.lexicon import value_map
from fcd.parallel import in_parallel
from fcd.rules.model import Role
from fcd.scoring.check import SHAPE_CHECK, Check
from fcd.scoring.plan import Plan
from fcd.scoring.program import Program
from fcd.scoring.scorer import Batches
from fcd.tables.table import CLOCK, OFFSET, RECORD, ROW, SURPLUS, TIDY, Column, Shape, nulls
from fcd.values.identifiers import ValueFormat
from fcd.values.stacking import MANY_COLUMNS, PLACE, TEXT, by_record, stacked_by_kind
from fcd.values.text import (
    FEW_VALUES,
    SPACES,
    as_json_array,
    clean_text,
    cleaned,
    map_distinct,
    name_key,
)

KEY, DIGEST, MESSAGE, NUMBER = "key", "digest", "message", "number in message"

SURPLUS_TERM = "dq_surplus"

_COPY_MARK = r" ~[0-9]+$"
_LONGEST_AS_WRITTEN = 200
_IS_AWKWARD = (pl.col(KEY).str.len_bytes() > _LONGEST_AS_WRITTEN) | pl.col(KEY).str.contains("\0")
_MAY_BE_RESPELLED = _IS_AWKWARD | pl.col(KEY).str.contains(" ~", literal=True)

BY_DIGEST = "~" + pl.col(DIGEST).reinterpret(signed=False).cast(pl.String)
"""A record without a key goes by its digest."""

SHARED_KEY = pl.col(KEY).str.replace(_COPY_MARK, "")
"""The expression does for a column what `shared_key` does for one key."""

FIRST_COPY = SHARED_KEY.str.replace(f"({_COPY_MARK})", "${1} ~1")
"""The expression gives the key of the first record that was sent under the same key."""


def is_keyed(plan: Plan) -> bool:
    """Tell whether the rules name a key. A requester's would differ from answer to answer."""
    return any(party.rules.key for party in plan.parties if party.role is not Role.REQUESTER)


def identify(
    batches: Batches, message_ids: Sequence[str], *, with_digests: bool = True
) -> pl.DataFrame:
    """Give each record's message, its number there, its key and its digest.

    Records of one message that share a key are told apart as `S1`, `S1 ~2`. One without a key is
    known by its digest.
    """
    program = batches.program
    terms = program.key if is_keyed(program.plan) else []

    def build(frame: pl.LazyFrame) -> pl.LazyFrame:
        offset = pl.col(OFFSET) if OFFSET in frame.collect_schema() else pl.lit(0, pl.Int64)
        columns = {RECORD: pl.col(RECORD), OFFSET: offset, KEY: _key(program, terms)}
        return program.steps.select(frame, columns)

    def of_batch(batch: pl.DataFrame) -> pl.DataFrame:
        found = program.run("identity", build, with_clean_key(program, batch))
        if with_digests or found[KEY].has_nulls():
            return found.with_columns(digests_of(program, batch))
        return found.with_columns(pl.lit(None, pl.Int64).alias(DIGEST))

    schema = {RECORD: pl.Int64, OFFSET: pl.Int64, KEY: pl.String, DIGEST: pl.Int64}
    found = pl.concat([pl.DataFrame(schema=schema), *in_parallel(of_batch, batches.uncleaned())])
    messages = pl.Series(MESSAGE, message_ids, pl.String).gather(found[OFFSET].rle_id())
    found = found.with_columns(messages, (pl.col(RECORD) - pl.col(OFFSET)).alias(NUMBER))
    found = _with_copies_numbered(_with_storable_keys(found))
    return found.drop(OFFSET, *([] if with_digests else [DIGEST]))


def with_clean_key(program: Program, batch: pl.DataFrame) -> pl.DataFrame:
    """Clean a batch as far as its key needs. Other columns may be left out."""
    if program.cleaner is None:
        return batch
    columns = (each for each in program.shape.columns if each.key in key_parts(program))
    needed = program.cleaner.inputs_of([key for column in columns for key in column.schema])
    needed |= program.steps.inputs_of(term.as_key for term in program.key)
    kept = {*(program.columns_for(needed) or ()), RECORD, ROW, OFFSET, CLOCK, TIDY, SURPLUS}
    return program.cleaned(pl.DataFrame([each for each in batch if each.name in kept]))


def before_cleaning(batch: pl.DataFrame, shape: Shape) -> pl.DataFrame:
    """Undo any repairs in a batch. A column of the shape that it lacks is added without values."""
    columns = {column.name: column for column in batch}
    if all(key in columns and beside(key, SENT) not in columns for key in shape.schema):
        return batch
    for key, dtype in shape.schema.items():
        found = columns.get(beside(key, SENT), columns.get(key))
        columns[key] = nulls(key, dtype, batch.height) if found is None else found.alias(key)
    return pl.DataFrame(list(columns.values()))


def keys_in(program: Program, batch: pl.DataFrame) -> pl.Series:
    """Spell the keys as history would spell a first copy's, if it was sent with these values."""

    def build(frame: pl.LazyFrame) -> pl.LazyFrame:
        return program.steps.select(frame, {KEY: _key(program, program.key)})

    keys = program.run("keys", build, batch).to_series()
    if len(keys) > FEW_VALUES and not keys.to_frame().select(_MAY_BE_RESPELLED.any()).item():
        return keys
    return map_distinct(keys, _as_first_copy, pl.String()).alias(KEY)


def key_columns(plan: Plan, columns: Sequence[Column]) -> list[Column]:
    """Find the key's terms among a result's columns, which have the sender's names."""
    for party in plan.parties:
        if party.rules.key and party.role is not Role.REQUESTER:
            naming = ColumnNaming(columns, plan.lexicon_of(party), plan.sender, plan.receiver)
            by_key = {naming.key(naming.name_of(column)): column for column in columns}
            found = (by_key.get(naming.key(name.text())) for name in party.rules.key)
            return list(dict.fromkeys(filter(None, found)))
    return []


@cached(WeakKeyDictionary[Plan, Any](), lambda plan: plan)
def key_formats(plan: Plan) -> list[ValueFormat | None]:
    """Tell for each term of the key which identifier it is, since that decides its spelling."""
    return [term.format for term in Program(plan, Shape()).key]


@cached(WeakKeyDictionary[Program, Any](), lambda program: program)
def values_of_shared_keys(program: Program) -> dict[str, list[str]]:
    """By column, list the key's values that are apart in history, and one for the receiver.

    Which of them came last decides what the receiver holds, also if it has not changed.
    """
    plan, found = program.plan, {}
    for column in key_columns(plan, program.shape.columns) if plan.receiver else ():
        party = next(each for each in plan.parties if each.rules.key)
        judged = value_map(plan.sender, plan.lexicon_of(party), column.concept)
        alike = defaultdict(list)
        for sent, received in value_map(plan.sender, plan.receiver, column.concept).items():
            alike[received].append(sent)
        apart = (own for own in alike.values() if len({judged.get(v, v) for v in own}) > 1)
        if (values := list(chain.from_iterable(apart))) and not column.repeated:
            found[column.key] = values
    return found


def key_parts(program: Program) -> set[Hashable]:
    """Give the identities of the key's terms, and of those that they are derived from."""
    terms = program.key if is_keyed(program.plan) else []
    return {source for term in terms for source in (term.identity, *term.sources)}


def with_inputs_of_repairs(program: Program, identities: set[Hashable]) -> set[Hashable]:
    """Add to these terms the columns that their repairs read."""
    keys = [column.key for column in program.shape.columns if column.key in identities]
    return identities.union(program.columns_for(keys) or ())


def key_sources(program: Program) -> set[str]:
    """Name the sender's terms that decide the key, as `name_key` gives them."""
    terms = program.key if is_keyed(program.plan) else []
    sources = with_inputs_of_repairs(program, key_parts(program))
    names = [column.name for column in program.shape.columns if column.key in sources]
    return set(map(name_key, [*names, *(term.label for term in terms)]))


def terms_behind(check: Check, terms: Sequence[Term], program: Program) -> list[str]:
    """Name what a fix can change of a check's terms: of a derived one, those that it comes from."""
    names = [SURPLUS_TERM] if check.id == SHAPE_CHECK else []
    for term in terms:
        sources = {term.identity, *term.sources}
        names += [term.label] if term.is_absent else []
        names += [column.name for column in program.shape.columns if column.key in sources]
    return list(dict.fromkeys(names))


def is_digest(key: str) -> bool:
    """Tell whether history knows this record by its values, since it has no key."""
    return re.match(r"~[0-9]{8}", key) is not None


def digests_of(program: Program, batch: pl.DataFrame) -> pl.Series:
    batch = before_cleaning(batch, program.shape) if program.cleaner else batch

    def build(frame: pl.LazyFrame) -> pl.LazyFrame:
        return frame.select(_content(program.shape).alias(DIGEST))

    return digests(program.run("content", build, batch).to_series())


def digests(texts: pl.Series) -> pl.Series:
    """Hash each text to 64 bits of BLAKE2, because Polars' own hashes change with its version."""
    blake2b, contents = hashlib.blake2b, texts.fill_null("").cast(pl.Binary).to_list()
    joined = b"".join([blake2b(content, digest_size=8).digest() for content in contents])
    return pl.Series(texts.name, struct.unpack(f"<{len(contents)}q", joined), pl.Int64)


def value_digests(records: pl.DataFrame, shape: Shape, terms: Sequence[str]) -> pl.Series:
    """Give what a ruling remembers of these terms' values. A term that is no column is blank.

    They are the values before cleaning, so that no change of a repair ends or revives a ruling.
    """
    texts = {name_key(name): text for name, text in texts_of(shape).items()}
    own = [cleaned(texts.get(name_key(t), pl.lit(None, pl.String))).fill_null("") for t in terms]
    joined = pl.concat_str(own or [pl.lit("")], separator="\x1f")
    return digests(before_cleaning(records, shape).with_columns(joined.alias(DIGEST))[DIGEST])


def text_of(column: Column) -> pl.Expr:
    """Give a cell as one text, whether or not other records repeat the term. Blank is null."""
    text = _list_as_text(pl.col(column.key)) if column.repeated else pl.col(column.key)
    return pl.when(text != "").then(text)


def _list_as_text(values: pl.Expr) -> pl.Expr:
    return pl.when(values.list.len() > 1).then(as_json_array(values)).otherwise(values.list.first())


def texts_of(shape: Shape) -> dict[str, pl.Expr]:
    """Give each term's text, under the sender's name."""
    texts = {column.name: text_of(column) for column in shape.columns}
    return texts | ({SURPLUS_TERM: pl.col(SURPLUS)} if shape.has_surplus else {})


def spellings_of(typed: str) -> list[str]:
    """List the stored keys that someone may mean by this one, the likelier first."""
    key = _storable(clean_text(typed))
    return [key, f"{key} ~1"] if re.search(_COPY_MARK, key) else [key]


def shared_key(key: str) -> str:
    """Give the key as it was sent, which all its copies have in common."""
    return re.sub(_COPY_MARK, "", key) if " ~" in key else key


def _content(shape: Shape) -> pl.Expr:
    """Join a record's cells, so that neither the columns' order nor an empty one matters."""
    # Digests are stored, so the spelling of names in them is fixed.
    named = [(each.name, each.key) for each in shape.columns]
    named += [(SURPLUS_TERM, SURPLUS)] if shape.has_surplus else []
    spelt = {unicodedata.normalize("NFC", n.strip(SPACES)).casefold(): (n, key) for n, key in named}
    names = sorted(spelt)
    if len(names) >= MANY_COLUMNS:
        keys = [spelt[name][1] for name in names]
        join = partial(_joined_cells, pl.Series(names))
        return pl.map_batches(keys, join, pl.String, is_elementwise=True)
    parts, texts = [pl.lit("")], texts_of(shape)
    for name in names:
        text = texts[spelt[name][0]]
        parts += [pl.when(text.is_not_null()).then(pl.lit(name)), text]
    return pl.concat_str(parts, separator="\x1f", ignore_nulls=True)


def _joined_cells(names: pl.Series, columns: Sequence[pl.Series]) -> pl.Series:
    singles, lists = stacked_by_kind(columns)
    cells = pl.concat([singles, lists.with_columns(_list_as_text(pl.col(TEXT)).alias(TEXT))])
    cells = cells.filter(pl.col(TEXT) != "").sort(PLACE)
    labels = ("\x1f" + names + "\x1f").gather(cells[PLACE])
    pairs = cells.with_columns((labels + cells[TEXT]).alias(TEXT))
    return by_record(pairs, pl.col(TEXT).str.join(""), len(columns[0])).fill_null("")


def _key(program: Program, terms: Sequence[Term]) -> pl.Expr:
    steps = program.steps
    values = [
        steps.add(term.as_key).list.join(", ") if steps.is_repeated(term.value) else term.as_key
        for term in terms
    ]
    if not values:
        return pl.lit(None, pl.String)
    # Or "a + b" with "c" would be the same key as "a" with "b + c".
    values[1:] = [
        value.str.replace_all(r"(^| )(\++)( |$)", "${1}+${2}${3}") for value in values[1:]
    ]
    joined = pl.concat_str([value.fill_null("") for value in values], separator=" + ")
    is_given = pl.any_horizontal(term.present for term in terms)
    return pl.when(is_given).then(joined.str.strip_chars())


def _with_storable_keys(found: pl.DataFrame) -> pl.DataFrame:
    keys = found[KEY]
    if found.select(_IS_AWKWARD.any()).item():
        keys = map_distinct(keys, _storable, pl.String())
    return found.with_columns(pl.coalesce(pl.lit(keys), BY_DIGEST).alias(KEY))


def _storable(key: str) -> str:
    key = key.replace("\0", "\\0")
    if len(key) <= _LONGEST_AS_WRITTEN:
        return key
    return f"{key[: _LONGEST_AS_WRITTEN - 35]}...{hashlib.sha256(key.encode()).hexdigest()[:32]}"


def _as_first_copy(key: str) -> str:
    key = _storable(key)
    return key if shared_key(key) == key else f"{key} ~1"


def _with_copies_numbered(found: pl.DataFrame) -> pl.DataFrame:
    """Number the copies of a key. One that happens to end like a copy's gets `~1`."""
    key, copy = pl.col(KEY), pl.col("copy")
    hashes = found.select(KEY, OFFSET).hash_rows()
    suspects = found.filter(hashes.is_duplicated())
    numbers = suspects.select(RECORD, copy=pl.int_range(1, pl.len() + 1).over(KEY, OFFSET))
    found = found.join(numbers, on=RECORD, how="left", maintain_order="left")
    found = found.with_columns(copy.fill_null(1))
    is_marked = (copy > 1) | key.str.contains(_COPY_MARK)
    marked = pl.when(is_marked).then(pl.format("{} ~{}", key, copy)).otherwise(key)
    return found.with_columns(marked.alias(KEY)).drop("copy")
