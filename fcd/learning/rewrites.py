"""A rewrite is a fix that may explain a corrected value. One example proposes many.

The patterns use only what Python's engine and that of the fixes read alike.
"""

import html
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from functools import cache, partial
from itertools import islice, product
from typing import Any

import polars as pl

from fcd.learning.likeness import Likeness, likeness
from fcd.learning.study import sql_text
from fcd.profiling.patterns import literal
from fcd.values.text import clean_text

Change = Callable[[str], str]

_LONGEST, _MOST_TOKENS, _MOST_GARBLED = 120, 16, 80
_TOKEN = re.compile(r"[0-9]+|[^\W\d_]+|\s+|.", re.DOTALL)
_NUMBER = r"-?\d+(?:[.,]\d+)*"
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_BEYOND = (r"0\d|1[3-9]|[2-9]\d", r"1[3-9]|[2-9]\d", r"00|3[2-9]|[4-9]\d")
_ARTEFACT = r"^-?\d+\.\d*(0{7}|9{7})\d{1,4}$"
# What follows the first byte of a character of UTF-8, when it is read as Windows-1252 or Latin-1.
_FURTHER = "[\x80-\xbf{}]".format(bytes(range(0x80, 0xA0)).decode("cp1252", "ignore"))
_GARBLED = re.compile(f"[\xc2-\xdf]{_FURTHER}|[\xe0-\xef]{_FURTHER}{{2}}|&#?[0-9A-Za-z]{{2,8}};")


@dataclass(frozen=True)
class Rewrite:
    name: str
    """This tells it from any other."""
    documents: Sequence[dict[str, Any]] = field(compare=False)
    purpose: str = field(compare=False)
    change: Change = field(compare=False)
    least: int = field(default=1, compare=False)
    """It needs so many examples, unless its results are values that the column has."""
    quotes: Sequence[str] = field(default=(), compare=False)
    """It shows these parts of values."""
    is_local: bool = field(default=False, compare=False)
    """It changes a part of a value, so the layout of the whole says nothing against it."""
    is_wide: bool = field(default=False, compare=False)
    """It also takes words that no example shows, so another that mends as many goes first."""


def replacing(pattern: str, new: str, purpose: str, **options: Any) -> Rewrite:
    compiled, template = re.compile(pattern), re.sub(r"\\([1-9])", r"\\g<\1>", new)

    def change(text: str) -> str:
        is_tried = 0 < len(text) <= (10 * _LONGEST if options.get("is_local") else _LONGEST)
        changed = compiled.sub(template, text) if is_tried else text
        return text if changed == text else clean_text(changed)

    documents = [{"replace": pattern, "with": new}]
    return Rewrite(f"{pattern} {new}", documents, purpose, change, **options)


_BARE_I = replacing("Ã([a-z])", r"í\1", "", is_local=True)


def _computing(sql: str, when: str | None, purpose: str, change: Change, least: int = 1) -> Rewrite:
    document = {"sql": sql, **({"when": when} if when else {})}
    return Rewrite(str(document), [document], purpose, change, least)


@cache
def _capitalized(text: str) -> str:
    is_of_one_case = text.isupper() or text.islower()
    return str(pl.Series([text]).str.to_titlecase()[0]) if is_of_one_case else text


def _raised(text: str) -> str:
    return text.upper() if text.islower() else text


def _rounded(text: str) -> str:
    return f"{float(text):.9f}".rstrip("0").rstrip(".") if re.match(_ARTEFACT, text) else text


@cache
def finishers(term: str) -> list[Rewrite]:
    """Give the common rewrites, which may also complete another. `term` is the name in SQL."""
    one_case = f"{term} IN (upper({term}), lower({term}))"
    artefact = f"regexp_like({term}, '{_ARTEFACT}')"
    return [
        replacing(r"^(-?\d+)\.0+$", r"\1", "Drops a fraction of zero"),
        replacing(r"^(-?\d+)(?:\.0+|(\.\d*[1-9])0+)$", r"\1\2", "Drops zeros at the end"),
        _computing(f"round({term}, 9)", artefact, "Rounds away a float's noise", _rounded),
        replacing(r"^(-?\d+),(\d+)$", r"\1.\2", "Writes a decimal point"),
        replacing(r"^(-?\d+)\.(\d+)$", r"\1,\2", "Writes a decimal comma"),
        replacing(r",(\d{3})\b", r"\1", "Drops the marks between thousands"),
        replacing(r"\b(\d)\b", r"0\1", "Writes two digits", least=2),
        replacing(r"\b0+(\d)", r"\1", "Drops leading zeros", least=2),
        replacing(r"\s{2,}|[\t\xa0]", " ", "Leaves single spaces", is_local=True),
        _computing(f"upper({term})", None, "Writes capitals", str.upper),
        _computing(f"lower({term})", None, "Writes small letters", str.lower),
        _computing(f"upper({term})", f"{term} = lower({term})", "Writes capitals", _raised, 2),
        _computing(f"initcap({term})", one_case, "Capitalizes each word", _capitalized),
    ]


def for_column(values: Collection[str], right: Collection[str]) -> Iterator[Rewrite]:
    """Propose what follows from the column's values, the most frequent of which come first."""
    if len(widths := {len(each) for each in right if each}) == 1 and (width := widths.pop()) < 40:
        pad: Change = lambda text: text and text.rjust(width, "0")  # noqa: E731
        if all(each.isdigit() for each in values if len(each) < width):
            yield Rewrite("pad", [{"pad": width}], "Puts back leading zeros", pad)
        for short in range(max(width - 3, 1), width):
            zeros = "0" * (width - short)
            yield replacing(rf"^(\d{{{short}}})$", rf"{zeros}\1", "Puts back leading zeros")
    grouped = (r"^(\d{1,3})(\d{3})(\.\d+)?$", r"^(\d{1,3})(\d{3})(\d{3})(\.\d+)?$")
    for pattern, new in zip(grouped, (r"\1,\2\3", r"\1,\2,\3\4"), strict=True):
        yield replacing(pattern, new, "Marks the thousands")
    parts = dict.fromkeys(part for value in values for part in _GARBLED.findall(value))
    meant = {part: _meant(part) for part in islice(parts, _MOST_GARBLED) if _meant(part) != part}
    if meant:
        documents = [{"replace": literal(part), "with": new} for part, new in meant.items()]
        change: Change = partial(_GARBLED.sub, lambda part: meant.get(part[0], part[0]))
        # The second byte of `í` reads as a soft hyphen, which no fix gets to see.
        if any(_BARE_I.change(change(value)) != change(value) for value in values if "Ã" in value):
            documents, mended = [*documents, *_BARE_I.documents], change
            change = lambda text: _BARE_I.change(mended(text))  # noqa: E731
        purpose = "Mends garbled characters"
        yield Rewrite("garbled", documents, purpose, change, quotes=list(meant), is_local=True)


def _meant(garbled: str) -> str:
    with suppress(UnicodeError):
        raw = b"".join(c.encode("latin-1" if ord(c) < 256 else "cp1252") for c in garbled)
        return html.unescape(garbled) if garbled[0] == "&" else raw.decode()
    return garbled


def for_example(was: str, right: str, term: str, gives: Callable[[str], bool]) -> Iterator[Rewrite]:
    """Propose ways from one to the other. `gives` tells whether a finisher could do the rest."""
    old, new = _TOKEN.findall(was), _TOKEN.findall(right)
    if len(was) <= 10 * _LONGEST:
        yield from _edits(old, new)
    if len(was) <= _LONGEST:
        yield from _trimmings(old, gives)
        yield from _turnings(was, right)
        yield from _months(was, right)
    if len(was) <= _LONGEST and max(len(old), len(new)) <= _MOST_TOKENS:
        yield from () if right in was else _rearrangements(old, new)
        yield from _regroupings(was, right)
        yield from _conversions(was, right, term)


def _general(tokens: Sequence[str], *, keeps_words: bool = False) -> str:
    """Give a pattern for texts that are built like this one."""
    return "".join(_class_of(token, keeps_words) for token in tokens)


def _class_of(token: str, keeps_words: bool = False) -> str:
    if token.isascii() and token.isdigit():
        return r"\d+"
    if token.isalpha() and not keeps_words:
        return "[A-Za-z]+" if token.isascii() else r"[^\W\d_]+"
    return " +" if len(token) > 1 and not token.strip(" ") else literal(token)


def _written(text: str) -> str:
    return text.replace("\\", "\\\\")


def _edits(old: list[str], new: list[str]) -> Iterator[Rewrite]:
    """Replace a word or some marks, wherever they stand."""
    for how, start, end, first, last in SequenceMatcher(None, old, new, False).get_opcodes():
        if how == "equal":
            continue
        # A mark is also taken with its neighbour, as in `''` for `'` or `, ` for `,`.
        for before, after in ((0, 0), (1, 0), (0, 1), (1, 1)):
            if min(start, first) < before or end + after > len(old):
                continue
            was = "".join(old[start - before : end + after])
            now = "".join(new[first - before : last + after])
            if not was.strip() or len(was + now) > 40 or re.search("[0-9]", was + now):
                continue
            pattern = r"\b" * was[0].isalpha() + literal(was) + r"\b" * was[-1].isalpha()
            is_short = len(was.rstrip(".")) <= 0.7 * len(now) or len(now) <= 0.7 * len(was)
            is_short &= likeness(was, now) is Likeness.SHORT and " " not in was + now
            if is_short and was.rstrip(".").isalpha() and len(was) < len(now):
                pattern = rf"\b{was.rstrip('.')}\b\.?"
            is_telling = is_short or "\ufffd" in was or (len(was) > 1 and not re.search(r"\w", was))
            is_telling &= "\ufffd" not in was or len(was) > 3
            options = {"least": 1 if is_telling else 3, "quotes": (was, now), "is_local": True}
            if end + after == len(old):  # as `St` is a street at the end, and else a saint
                yield replacing(f"{pattern}$", _written(now), "Respells the end", **options)
            if "\ufffd" not in was or len(was) > 3:
                yield replacing(pattern, _written(now), "Respells a part", **options)


def _trimmings(old: list[str], gives: Callable[[str], bool]) -> Iterator[Rewrite]:
    """Take away what stands around the value."""
    cuts = range(min(len(old), _MOST_TOKENS // 2 + 1))
    for start, cut in product(cuts, cuts):
        head, kept, tail = old[:start], old[start : len(old) - cut], old[len(old) - cut :]
        core = "".join(kept)
        if not kept or not (head or tail) or core != core.strip() or not gives(core):
            continue
        if core[0].isdigit() and re.search("[0-9][.,]$", "".join(head)):
            continue  # the 0 of 0.543 is no noise
        noise, purpose = "".join([*head, *tail]), "Drops what stands around the value"
        for keeps_words in (True, False):
            before, after = (_general(each, keeps_words=keeps_words) for each in (head, tail))
            if keeps_words and re.fullmatch(_NUMBER, core) and not head:
                before, after = "", " ?" + after.lstrip(" +")
            inner = _NUMBER if re.fullmatch(_NUMBER, core) else ".+"
            # One word less may be right for one name, and says little of the others.
            is_vague = inner != _NUMBER and not re.search(r"[^\w\s]", noise)
            least = 2 if is_vague or not keeps_words else 1
            quotes = re.findall(r"[^\W\d_]+", noise) if keeps_words else ()
            pattern = f"^{before}({inner}){after}$"
            options = {"least": least + is_vague, "quotes": quotes, "is_local": bool(quotes)}
            yield replacing(pattern, r"\1", purpose, is_wide=not keeps_words, **options)
        if re.fullmatch(_NUMBER, core) and not re.search("[0-9]", noise):
            before = r"[^\d.,(-]*" if head else ""
            pattern = rf"^{before}({_NUMBER})\D*$"
            yield replacing(pattern, r"\1", "Keeps the number", least=3, is_wide=True)
        elif re.search("[0-9]", core) and len(kept) <= _MOST_TOKENS // 2 + 1:
            before, after = r".*?\b" if head else "", r"\W.*" if tail else ""
            pattern = f"^{before}({_general(kept)}){after}$"
            yield replacing(pattern, r"\1", purpose, least=3, is_wide=True)


def _turnings(was: str, right: str) -> Iterator[Rewrite]:
    """Turn `Smith, Jo` into `Jo Smith`, or the other way round."""
    purpose = "Turns the parts round"
    if (match := re.fullmatch("([^,]+), ([^,]+)", was)) and right == f"{match[2]} {match[1]}":
        yield replacing("^([^,]+), ([^,]+)$", r"\2 \1", purpose, least=2, is_wide=True)
        pattern, new = f"^(.+), {literal(match[2])}$", rf"{_written(match[2])} \1"
        yield replacing(pattern, new, purpose, least=2, quotes=[match[2]])
    elif right == ", ".join(was.rsplit(" ", 1)[::-1]):
        yield replacing("^([^,]+) ([^ ,]+)$", r"\2, \1", purpose, least=3)


def _months(was: str, right: str) -> Iterator[Rewrite]:
    """Undo a spreadsheet's reading of `4-16` as `16-Apr` or `Apr-16`."""
    pair = re.fullmatch("[0-9]{1,2}([-/.])[0-9]{1,2}", right)
    if pair is None or not any(month in was for month in _MONTHS):
        return
    for read, written in product((r"^0?(\d\d?)-{}$", r"^{}-0?(\d\d?)$"), (r"{}_\1", r"\1_{}")):
        steps = [
            replacing(read.format(month), written.replace("_", pair[1]).format(number), "")
            for number, month in enumerate(_MONTHS, start=1)
        ]
        documents, purpose = [each.documents[0] for each in steps], "Reads a month as a number"
        yield Rewrite(read + written, documents, purpose, partial(through, steps))


def through(steps: Sequence[Rewrite], text: str) -> str:
    for step in steps:
        text = step.change(text)
    return text


def _rearrangements(old: list[str], new: list[str]) -> Iterator[Rewrite]:
    """Build the right value from the parts of the wrong one, as a date from its fields."""
    parts = [token for token in old if token.isalnum()]
    sources = [_sources(token, parts) for token in new]
    layout = "".join(
        "({})" if t.isalnum() else re.sub("([{}])", r"\1\1", _class_of(t)) for t in old
    )
    for choice in islice(product(*sources), 12) if len(parts) <= 9 else ():
        used = [int(found[1]) - 1 for each in choice if (found := re.search(r"\\([1-9])$", each))]
        words = [each for each in choice if each.isalnum()]
        words += [part for at, part in enumerate(parts) if at not in used]
        numbers = sum(parts[at].isdigit() for at in used)
        if not used or len(set(used)) < len(used) or (words and not numbers):
            continue
        quotes = [each for each in words if not each.isdigit()]
        for doubt, classes in _classes(parts, used):
            least = max(3 - numbers, 1) + doubt
            pattern, purpose = f"^{layout.format(*classes)}$", "Rearranges the parts"
            yield replacing(pattern, "".join(choice), purpose, least=least, quotes=quotes)


def _classes(parts: list[str], used: list[int]) -> Iterator[tuple[int, list[str]]]:
    """Yield patterns for the parts: wide ones, and narrower ones that need an example more."""
    exact = [
        rf"\d{{{len(part)}}}" if part.isdigit() else _class_of(part, keeps_words=at not in used)
        for at, part in enumerate(parts)
    ]
    wide = [re.sub(r"^\\d\{[12]\}$", r"\\d\\d?", each) for each in exact]
    yield from ((0, wide), (1, exact))
    # Where two orders of a date look alike, a field that is no month or no day tells them apart.
    for at, beyond in product(range(3), _BEYOND) if len(parts) == 3 else ():
        if re.fullmatch(beyond, parts[at]):
            yield 1, [*wide[:at], beyond, *wide[at + 1 :]]


def _sources(token: str, parts: list[str]) -> list[str]:
    """List how a token of the right value can be written: by a group, or as it is."""
    if not token.isalnum():
        return [_written(token)]
    groups = list(enumerate(parts, start=1))
    if not token.isdigit():
        return [rf"\{n}" for n, part in groups if part.casefold() == token.casefold()] or [token]
    found = [rf"\{n}" for n, part in groups if part.lstrip("0") == token.lstrip("0")]
    found += [rf"{token[:2]}\{n}" for n, part in groups if token in (f"19{part}", f"20{part}")]
    return found or ([] if token.strip("0") else [token])


def _regroupings(was: str, right: str) -> Iterator[Rewrite]:
    """Set the same digits in other groups, as in a phone number."""
    digits, groups = re.sub("[^0-9]", "", was), re.findall("[0-9]+", right)
    wanted = "".join(groups)
    if len(digits) < 5 or not 0 < len(groups) < 10 or re.search(r"[^\W\d]", was + right):
        return
    if digits == wanted and len(groups) == 1:
        yield replacing(r"[ ()./-]", "", "Drops the separators", least=2)
    # A prefix may give way to another, as a country's code to a zero.
    for dropped, added in product(range(5), range(min(len(groups[0]), 3) + 1)):
        if digits[dropped:] == wanted[added:] and (len(digits) > 8 or not dropped + added):
            numbers = iter(range(1, 10))
            new = re.sub("[0-9]+", lambda _, n=numbers: rf"\{next(n)}", _written(right))  # type: ignore[misc]
            new = new.replace(r"\1", rf"{wanted[:added]}\1")
            widths = [len(groups[0]) - added, *map(len, groups[1:])]
            fields = r"\W*".join(rf"(\d{{{width}}})" for width in widths)
            lead = rf"\W*{digits[:dropped]}" if dropped else ""
            quotes = [each for each in (digits[:dropped], wanted[:added]) if each]
            least = 2 if dropped + added and "+" not in was + right else 1
            pattern = rf"^{lead}\W*{fields}$"
            yield replacing(pattern, new, "Regroups the digits", least=least, quotes=quotes)
            return


def _conversions(was: str, right: str, term: str) -> Iterator[Rewrite]:
    """Convert to another unit: by a power of ten, or from hours and minutes to minutes."""
    target = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?)(\D*)", right)
    source = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?)(\D+)(?:([0-9]+)(\D*))?", was)
    if not target or not source or not float(source[1]) or source[2] == target[2]:
        return
    pattern = rf"^(\d+(?:\.\d+)?){literal(source[2])}"
    pattern += rf"(\d+){literal(source[4])}$" if source[3] else "()$"
    first, second = (rf"regexp_replace({term}, {sql_text(pattern)}, '\{n}')" for n in (1, 2))
    for factor in (60,) if source[3] else (60, 100, 1000, 10**6, 0.01, 0.001):

        def change(text: str, factor: float = factor) -> str:
            if (match := re.match(pattern, text)) is None:
                return text
            return f"{float(match[1]) * factor + int(match[2] or 0):.15g}{target[2]}"

        if change(was) == right:
            sql = f"{first} * {factor}" + (f" + {second}" if source[3] else "")
            sql = f"({sql}) || {sql_text(target[2])}" if target[2] else sql
            when = f"regexp_like({term}, {sql_text(pattern)})"
            found = _computing(sql, when, "Converts the unit", change)
            yield replace(found, quotes=(source[2], source[4] or "", target[2]))
