"""A header may have several rows, whose upper ones name groups, as in `Billing/country`."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import product
from typing import NamedTuple

from fcd.readers.grid.header_search import (
    is_like_data,
    is_like_record,
    is_note,
    rows_below,
    stands_out,
)
from fcd.readers.grid.row import Row
from fcd.readers.options import ReadOptions
from fcd.values.text import name_key

_MOST_ROWS = 3
_MOST_TITLES = 12


class Merge(NamedTuple):
    """A merge spans cells, both ends included. Rows count from 1, and columns from 0."""

    top: int
    left: int
    bottom: int
    right: int


def find_groups(
    rows: Sequence[Row], found: int, options: ReadOptions, merges: Collection[Merge]
) -> tuple[range, list[str]] | None:
    """Give the positions of the rows that form one header with the found one, and its names."""
    last = found
    if options.header_row is None and not rows[found].holds(options.expected_terms):
        # The upper row has gaps, so a title above it may have been taken for the header.
        half = max(row.filled for row in rows[found : found + _MOST_TITLES]) / 2
        while last < min(found + _MOST_TITLES, len(rows) - 1) and rows[last].filled <= half:
            last += 1
    for inside, height in product(dict.fromkeys([found, last]), range(_MOST_ROWS, 1, -1)):
        for first in range(min(inside, len(rows) - height), max(inside - height, -1), -1):
            positions = range(first, first + height)
            own = rows[first : positions.stop]
            if all(row.filled and not (row.is_rule or row.is_unclosed) for row in own):
                candidate = _HeaderCandidate(own, rows_below(rows, positions[-1]), merges)
                if candidate.is_header(options, ends_with_found=positions[-1] == inside):
                    return positions, candidate.names(options.expected_terms)
    return None


class _HeaderCandidate:
    """A candidate is rows that may be one header. Each column has a path of the names above it."""

    def __init__(self, rows: Sequence[Row], below: list[Row], merges: Collection[Merge]) -> None:
        self._rows, self._below = rows, below
        self._upper, self._lowest = rows[:-1], rows[-1]
        self._merges = [each for each in merges if rows[0].end <= each.top < rows[-1].end]
        self._paths: list[list[str]] = [[] for _ in range(max(len(row.cells) for row in rows))]
        self._groups = [self._add_groups(level) for level in range(len(self._upper))]
        self._grouped = {position for group in self._groups[0] for position in group}
        for position, text in self._lowest.texts.items():
            self._extend(position, text)

    def names(self, terms: Collection[str]) -> list[str]:
        """Name each column by its path, or by a part of it that is a term and occurs only there."""
        uses = Counter(name_key(part) for path in self._paths for part in path)
        names = []
        for path in self._paths:
            own = [part for part in path if uses[name_key(part)] == 1 and name_key(part) in terms]
            name = "/".join(path)
            names.append(own[-1] if own and name_key(name) not in terms else name)
        return names

    def is_header(self, options: ReadOptions, *, ends_with_found: bool) -> bool:
        terms = options.expected_terms
        if self._holds_a_path(terms):
            return True
        if not all(self._groups) or self._has_title() or self._groups_are_terms(terms):
            return False
        if any((m.top, m.bottom) == (self._rows[0].end, self._lowest.end) for m in self._merges):
            return True
        if self._has_record(terms):
            return False
        if self._repeats_under_groups():
            return True
        are_names = ends_with_found or stands_out(self._lowest, self._below)
        if self._completes_the_top_row():
            return are_names or self._is_regular()
        is_enough = ends_with_found and (options.header_row or self._names_a_grouped_term(terms))
        return len(self._rows) == 2 and are_names and not is_enough and self._are_plainly_groups()

    def _add_groups(self, level: int) -> list[range]:
        """Put a row's names on the paths, and return those spans that have several columns."""
        row, groups, end = self._rows[level], [], 0
        merged = {m.left: m.right for m in self._merges if m.top == row.end and m.left < m.right}
        under = {position for each in self._rows[level + 1 :] for position in each.texts}
        for start, text in row.texts.items():
            if start < end:
                continue
            end = start + 1
            while start in under and end in under and self._paths[end] == self._paths[start]:
                # A CSV does not tell where a group ends, so there it reaches to the next one.
                is_covered = end not in row.texts and (not merged or end <= merged.get(start, 0))
                if not is_covered and row.texts.get(end) != text:
                    break
                end += 1
            for position in range(start, end):
                self._extend(position, text)
            if end - start > 1:
                groups.append(range(start, end))
        return groups

    def _extend(self, position: int, text: str) -> None:
        path = self._paths[position]
        if not path or name_key(path[-1]) != name_key(text):
            path.append(text)

    def _holds_a_path(self, terms: Collection[str]) -> bool:
        return any(
            len(path) == len(self._rows) and name_key("/".join(path)) in terms
            for path in self._paths
        )

    def _has_title(self) -> bool:
        """Tell whether an upper row is a title, such as a lone name above all columns."""
        top, lowest = self._rows[0], self._lowest
        is_lone = len(set(top.texts.values())) == 1 and min(top.texts) <= min(lowest.texts)
        return is_lone or any(is_note(row) or row.is_comment for row in self._upper)

    def _groups_are_terms(self, terms: Collection[str]) -> bool:
        return any(name_key(self._rows[0].texts[each.start]) in terms for each in self._groups[0])

    def _has_record(self, terms: Collection[str]) -> bool:
        is_above = any(is_like_record(row, self._below) for row in self._upper)
        return is_above or is_like_data(self._lowest, self._below, terms)

    def _repeats_under_groups(self) -> bool:
        """Tell whether only the groups tell the columns apart."""
        grouped = [self._paths[position] for position in self._grouped]
        ends = {name_key("/".join(path[1:])) for path in grouped}
        return len(ends) < len({tuple(path) for path in grouped})

    def _completes_the_top_row(self) -> bool:
        """Tell whether the rows name all columns with values only when they are taken together."""
        used = {position for row in self._below for position in row.texts}
        if not used:
            used = set(self._rows[0].texts) | set(self._lowest.texts)
        paths = [self._paths[position] for position in used if position < len(self._paths)]
        on_top = [at for at in used.intersection(self._rows[0].texts) if len(self._paths[at]) == 1]
        has_values = any(used.intersection(group[1:]) for group in self._groups[0])
        return bool(on_top) and has_values and all(paths)

    def _is_regular(self) -> bool:
        """Tell whether every name of the top row stands above several names, or above none."""
        return all(len(path) < 2 or at in self._grouped for at, path in enumerate(self._paths))

    def _names_a_grouped_term(self, terms: Collection[str]) -> bool:
        return any(name_key(self._paths[position][-1]) in terms for position in self._grouped)

    def _are_plainly_groups(self) -> bool:
        """Tell groups from a title: that is seldom merged, repeated or indented, often dated."""
        top, groups = self._rows[0], self._groups[0]
        has_digits = any(map(str.isdigit, "".join(top.cells)))
        is_indented = min(top.texts) > min(self._lowest.texts)
        is_marked = bool(self._merges) or is_indented or groups[0].start + 1 in top.texts
        return len(groups) > 1 and is_marked and self._is_regular() and not has_digits
