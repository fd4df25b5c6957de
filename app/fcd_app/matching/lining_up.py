"""The columns of several sources are lined up by their names, their values and their kinds."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import polars as pl

from fcd.matching import spelling
from fcd.matching.column_names import CHANGED, says
from fcd.matching.detection import detect_terms
from fcd.matching.kinds import TREATMENTS, Role
from fcd.matching.records import SOURCE, Records, spelt, with_identities
from fcd.rules.match import Kind, MatchTerm
from fcd.values.dates import read_moments
from fcd.values.text import name_key, words_of_name
from fcd_app.matching.layout import Lined, with_the_rest

_Terms = dict[str, tuple[str, ...]]

_ONE_MEANING = (
    *(Kind.POSTCODE, Kind.CITY, Kind.COUNTRY),
    *(Kind.BIRTH_DATE, Kind.EMAIL, Kind.WEBSITE, Kind.PHONE),
)
"""Two columns of such a kind mean the same. Two dates or two codes need not."""
_VAGUE = (None, Kind.TEXT, Kind.CATEGORY, Kind.CODE, Kind.NUMBER, Kind.DATE)
_FEWEST_SHARED, _MOST_COLUMNS = 3, 100


@dataclass(frozen=True)
class Sample:
    columns: Sequence[str]
    frame: pl.DataFrame

    def values(self, terms: _Terms) -> dict[str, pl.Series]:
        own = dict(zip(map(name_key, self.columns), self.frame, strict=False))
        whole = pl.concat_str(pl.all(), separator=" ", ignore_nulls=True)
        return {
            term: pl.DataFrame([own[name_key(name)] for name in parts]).select(whole).to_series()
            for term, parts in terms.items()
            if all(name_key(name) in own for name in parts) and len(own) == len(self.columns)
        }


def line_up(
    samples: Mapping[str, Sample], given: Mapping[str, Lined], named: Collection[str] = ()
) -> dict[str, Lined]:
    """Line up each source that is not given. A term is called as the rules have `named` it."""
    done = {s: with_the_rest(samples[s].columns, lined) for s, lined in given.items()}
    # A source without records tells no kinds, and its names would keep others' columns apart.
    open_ = (each for each in samples if each not in given)
    for source in sorted(open_, key=lambda each: samples[each].frame.is_empty()):
        own = with_the_rest(samples[source].columns, {})
        if done:
            earlier = _Side([samples[s].values(terms) for s, terms in done.items()])
            for theirs, ours in _pairs(earlier, new := _Side([samples[source].values(own)])):
                is_ours = len(ours) == 1 and not _is_among(theirs[0], named) and not given
                is_clearer = earlier.kind(theirs[0]) in _VAGUE and new.kind(ours[0]) not in _VAGUE
                takes_ours = theirs[1:] or (is_ours and (is_clearer or _is_among(ours[0], named)))
                term = ours[0] if takes_ours else theirs[0]
                done = {s: _renamed(terms, theirs, term) for s, terms in done.items()}
                own = _renamed(own, ours, term)
        done[source] = own
    return {
        source: {t: parts for t, parts in done[source].items() if not _is_itself(t, parts)}
        for source in samples
    }


def own_numbers(samples: Mapping[str, Sample], lined: Mapping[str, Lined]) -> list[str]:
    """Name the terms in which each source counts for itself, so that equal values are chance."""
    sides = [
        _Side([s.values(with_the_rest(s.columns, lined[name]))]) for name, s in samples.items()
    ]
    found: dict[str, str] = {}
    for at, one in enumerate(sides):
        for other, term in product(sides[at + 1 :], one.names):
            same = next((name for name in other.names if name_key(name) == name_key(term)), None)
            are_open = same and one.is_own_number(term) and other.is_own_number(same)
            if same and are_open and not _name_the_same(one, term, other, same):
                found.setdefault(name_key(term), term)
    return list(found.values())


def change_dates(records: Records) -> Iterator[str]:
    """Name the terms that say when a record was changed."""
    for name in records.terms:
        if says(name, CHANGED):
            texts = records.column(name).drop_nulls()
            if max(each.count() for each in read_moments(texts, None)) * 2 > len(texts):
                yield name


class _Side:
    """A side holds samples of one source, or of several that are lined up."""

    def __init__(self, parts: Sequence[Mapping[str, pl.Series]]) -> None:
        names = {name_key(name): name for part in reversed(parts) for name in part}
        self.names = [names[key] for key in dict.fromkeys(name_key(n) for p in parts for n in p)]
        keys = {name_key(name): f"c{at}" for at, name in enumerate(self.names)}
        frames = [pl.DataFrame({keys[name_key(n)]: v for n, v in p.items()}) for p in parts]
        frame = pl.concat(frames, how="diagonal").with_columns(pl.lit("").alias(SOURCE))
        self.records = Records(tuple(self.names), with_identities(frame, list(keys.values())))
        self.terms, self._guesses = detect_terms(self.records, self.names)
        self._by_name = {name: term for term in self.terms for name in term.names}

    def kind(self, name: str) -> Kind | None:
        return self._by_name[name].kind if name in self._by_name else None

    def format(self, name: str) -> str | None:
        return self._by_name[name].format if name in self._by_name else None

    def is_own_number(self, name: str) -> bool:
        values = self.plain[name].drop_nulls()
        is_open = name in self._guesses and self.kind(name) is not Kind.DATE
        return is_open and values.n_unique() * 2 > len(values)

    def of(self, what: Kind | Role) -> tuple[str, ...]:
        """Give the columns of the first term that has this kind or role."""
        found = (t.names for t in self.terms if what in (t.kind, TREATMENTS[t.kind].role))
        return next(found, ())

    @cached_property
    def plain(self) -> dict[str, pl.Series]:
        folded = {name: spelling.folded(self.records.column(name)) for name in self.names}
        return {
            name: spelling.category(v)[0].str.strip_chars_start("0") for name, v in folded.items()
        }

    @cached_property
    def distinct(self) -> dict[str, set[str]]:
        return {name: set(values.drop_nulls().unique()) for name, values in self.plain.items()}

    @cached_property
    def name_words(self) -> pl.Series | None:
        if not (names := self.of(Role.NAME)):
            return None
        return spelt(self.records, MatchTerm(names, Kind.ORGANIZATION))[0].str.split(" ")


_Pair = tuple[tuple[str, ...], tuple[str, ...]]


def _pairs(one: _Side, other: _Side) -> list[_Pair]:
    """Pair the two sides' terms. Each is in one pair at most."""
    found: list[_Pair] = []
    taken: tuple[set[str], set[str]] = set(), set()
    equal = [((a,), (b,)) for a, b in product(one.names, other.names) if name_key(a) == name_key(b)]
    for theirs, ours in (*_whole_addresses(one, other), *equal, *_guessed(one, other)):
        if taken[0].isdisjoint(theirs) and taken[1].isdisjoint(ours):
            found.append((theirs, ours))
            taken[0].update(theirs)
            taken[1].update(ours)
    return found


def _guessed(one: _Side, other: _Side) -> Iterator[_Pair]:
    """Yield the possible pairs, the surest first."""
    left, right = (
        [name for name in a.names if not _is_among(name, map(name_key, b.names))][:_MOST_COLUMNS]
        for a, b in ((one, other), (other, one))
    )
    every = list(product(left, right))
    yield from (((a,), (b,)) for a, b in every if _letters(a) == _letters(b) != "")
    changed = product(change_dates(one.records), change_dates(other.records))
    yield from (((a,), (b,)) for a, b in changed if a in left and b in right)
    families = [(one.of(what), other.of(what)) for what in (Role.NAME, Kind.ADDRESS)]
    families = [(a, b) for a, b in families if a and b and {*a} <= {*left} and {*b} <= {*right}]
    yield from ((a, b) for a, b in families if (len(a) == 1) != (len(b) == 1))
    shares = {(a, b): _shared(one.distinct[a], other.distinct[b]) for a, b in every}
    every.sort(key=lambda pair: -shares[pair])
    yield from (((a,), (b,)) for a, b in every if _are_alike(one, a, other, b, shares[a, b]))
    for theirs, ours in families:
        yield from (((a,), (b,)) for a, b in zip(theirs, ours, strict=False))
    for a, b in every:
        is_fax = {"fax" in name.lower() or name.lower() == "telfx" for name in (a, b)}
        has_format = one.format(a) == other.format(b) and one.kind(a) in (
            Kind.IDENTIFIER,
            Kind.ACCOUNT,
        )
        is_plain = one.kind(a) in _ONE_MEANING or (has_format and (one.format(a) or shares[a, b]))
        if one.kind(a) is other.kind(b) and is_plain and len(is_fax) == 1:
            yield (a,), (b,)


def _whole_addresses(one: _Side, other: _Side) -> Iterator[_Pair]:
    """Yield an address that holds its postcode or its city, with the other side's parts."""
    for whole, split in ((one, other), (other, one)):
        if len(names := whole.of(Kind.ADDRESS)) != 1 or not (street := split.of(Kind.ADDRESS)):
            continue
        words = spelling.text(spelling.folded(whole.records.column(names[0])))[0].drop_nulls()
        inside: list[str] = []
        for kind in (Kind.POSTCODE, Kind.CITY):
            if (part := split.of(kind)) and not whole.of(kind):
                known = spelling.text(spelling.folded(split.records.column(part[0])))[
                    0
                ].drop_nulls()
                has_it = (words + " ").str.contains_any([f" {each} " for each in known.unique()])
                inside += part if has_it.sum() > 0.2 * len(words) else ()
        if inside and not any(_is_among(name, map(name_key, whole.names)) for name in street[1:]):
            yield (names, (*street, *inside))[:: 1 if whole is one else -1]  # type: ignore[misc]


def _are_alike(one: _Side, a: str, other: _Side, b: str, share: float) -> bool:
    """Tell whether the values show two columns to be one. Numbers must prove it by the names."""
    if not share:
        return False
    both = one.distinct[a] & other.distinct[b]
    if sum(any(map(str.isdigit, value)) for value in both) * 2 > len(both):
        return _name_the_same(one, a, other, b)
    is_open = one.kind(a) is other.kind(b) or one.kind(a) in _VAGUE or other.kind(b) in _VAGUE
    is_telling = sum(len(value) > 1 for value in both) >= _FEWEST_SHARED
    return is_telling and share >= (0.2 if is_open else 0.5)


def _name_the_same(one: _Side, a: str, other: _Side, b: str) -> bool:
    """Tell whether the records that have a value in common mostly have like names."""
    if one.name_words is None or other.name_words is None:
        return False
    left, right = (
        pl.DataFrame({"value": side.plain[name], "words": side.name_words})
        .drop_nulls()
        .unique("value", keep="first")
        for side, name in ((one, a), (other, b))
    )
    words, others = pl.col("words"), pl.col("words_right")
    is_like = words.list.set_intersection(others).list.len() * 2 >= words.list.len()
    like = left.join(right, on="value").select(is_like).to_series()
    return like.sum() >= max(_FEWEST_SHARED, 0.8 * len(like))


def _shared(one: set[str], other: set[str]) -> float:
    return len(one & other) / max(min(len(one), len(other)), 1)


def _renamed(terms: _Terms, old: tuple[str, ...], new: str) -> _Terms:
    """Make one term of the old ones that this source has."""
    own = {name_key(term): parts for term, parts in terms.items()}
    if not (parts := tuple(part for name in old for part in own.get(name_key(name), ()))):
        return terms
    gone = list(map(name_key, old))
    return dict((new, parts) if name_key(t) in gone else (t, each) for t, each in terms.items())


def _is_itself(term: str, parts: tuple[str, ...]) -> bool:
    return list(map(name_key, parts)) == [name_key(term)]


def _is_among(name: str, keys: Collection[str] | Iterator[str]) -> bool:
    return name_key(name) in keys


def _letters(name: str) -> str:
    return words_of_name(name).replace(" ", "")
