"""A workbook's typed cells are turned into text that has one reading."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal

from fcd.readers.workbook.book import SheetRow
from fcd.readers.workbook.formats import PLAIN, FormatKind, NumberFormat
from fcd.tables.cells import ExactText
from fcd.tables.faults import RowFault

TRUTHS = {True: ExactText("true"), False: ExactText("false")}

_DIGITS_KEPT = 15
_EXACT_BELOW = 2**53
_WHOLE = re.compile(r"0|-?[1-9][0-9]*")
_LONGEST_PLAIN = 40
_DAY = 86_400_000
_DAYS_OF_A_DURATION = 366
_EPOCH_1900 = datetime(1899, 12, 30)  # noqa: DTZ001
_EPOCH_1904 = datetime(1904, 1, 1)  # noqa: DTZ001
_FALSE_LEAP_DAY = 60


@dataclass(frozen=True)
class NumberReader:
    """A number reader turns the numbers of one workbook into text."""

    counts_from_1904: bool = False

    def text(self, stored: str, shown: NumberFormat, row: SheetRow, column: int) -> ExactText:
        """Give a number's text. Raise ValueError if what is stored is no number."""
        section = shown.section_for(float(stored)) if shown.sections else PLAIN
        is_moment = section.kind is not FormatKind.NUMBER
        if is_moment and (moment := self._moment(float(stored), section.kind)):
            return ExactText(moment)
        plain = stored if _WHOLE.fullmatch(stored) else _plain(float(stored))
        if len(plain) > _DIGITS_KEPT and _may_be_rounded(plain):
            row.faults[column] = RowFault.LONG_NUMBER
        return ExactText(section.mask.fill(plain) if section.mask else plain)

    def _moment(self, days: float, kind: FormatKind) -> str | None:
        try:
            milliseconds = round(days * _DAY)
            if kind is FormatKind.DURATION or (
                kind is FormatKind.TIME and abs(days) < _DAYS_OF_A_DURATION
            ):
                return clock_text(milliseconds)
            if self.counts_from_1904:
                return _moment_text(_EPOCH_1904 + timedelta(milliseconds=milliseconds))
            return _since_1900(milliseconds)
        except (OverflowError, ValueError):
            return None


def _since_1900(milliseconds: int) -> str | None:
    day = milliseconds // _DAY
    if day == 0:
        return clock_text(milliseconds) if milliseconds else None
    if day == _FALSE_LEAP_DAY:  # Excel takes 1900 for a leap year
        return None
    shift = _DAY if 0 < day < _FALSE_LEAP_DAY else 0
    return _moment_text(_EPOCH_1900 + timedelta(milliseconds=milliseconds + shift))


def _moment_text(moment: datetime) -> str:
    """Write a moment, but midnight as a date: sheets cannot tell them apart, nor need any type."""
    text = moment.isoformat(timespec="milliseconds" if moment.microsecond else "seconds")
    return text.removesuffix("T00:00:00")


def clock_text(milliseconds: int) -> str:
    """Write a time of day, or a duration, whose hours go past 23."""
    seconds, fraction = divmod(abs(milliseconds), 1000)
    minutes, seconds = divmod(seconds, 60)
    hours, minutes = divmod(minutes, 60)
    text = f"{'-' * (milliseconds < 0)}{hours:02}:{minutes:02}:{seconds:02}"
    return f"{text}.{fraction:03}" if fraction else text


def time_text(milliseconds: int, epoch: datetime) -> str:
    """Write what is formatted as a time of day: with a date if it is too long for a duration."""
    if abs(milliseconds) >= _DAYS_OF_A_DURATION * _DAY:
        with suppress(OverflowError):
            return _moment_text(epoch + timedelta(milliseconds=milliseconds))
    return clock_text(milliseconds)


def iso_text(stored: str, kind: FormatKind) -> ExactText:
    """Read a cell stored as an ISO date or time. Some programs give a time a day in 1899."""
    try:
        moment = datetime.fromisoformat(stored.removesuffix("Z"))
    except ValueError:  # a time alone, or a year past 9999
        return ExactText(stored.removesuffix(".000"))
    if kind in (FormatKind.TIME, FormatKind.DURATION) and moment.year == _EPOCH_1900.year:
        return ExactText(moment.time().isoformat())
    return ExactText(_moment_text(moment))


def _plain(number: float) -> str:
    """Write the digits that a spreadsheet keeps, so that 0.1 + 0.2 is 0.3, and no exponent."""
    if not math.isfinite(number):
        return str(number)
    is_long = abs(number) >= 10**_DIGITS_KEPT  # perhaps an id, which must not be rounded further
    short = repr(number).removesuffix(".0") if is_long else f"{number + 0.0:.{_DIGITS_KEPT}g}"
    if "e" not in short:
        return short
    plain = format(Decimal(short), "f")
    return plain if len(plain) <= _LONGEST_PLAIN else short


def _may_be_rounded(plain: str) -> bool:
    """Tell whether digits may be lost. None is if a float holds them, and the 16th is not 0."""
    digits = plain.removeprefix("-")
    if not digits.isdigit() or len(digits) <= _DIGITS_KEPT:
        return False
    return digits.endswith("0") or float(digits) >= _EXACT_BELOW
