"""Dates are read and written by a format: strftime's, or Java's letters, which fix each width."""

import re
from datetime import UTC, datetime
from functools import lru_cache

_TOKEN = re.compile(r"'[^']*'|([A-Za-z])\1*|.", re.DOTALL)
_HOURS, _SIXTY = "(?:[01][0-9]|2[0-3])", "[0-5][0-9]"
_OFFSET = "[+-](?:0[0-9]|1[0-8])"
_OFFSETS = {1: f"{_OFFSET}(?:{_SIXTY})?", 2: f"{_OFFSET}{_SIXTY}", 3: f"{_OFFSET}:{_SIXTY}"}
# For each run of letters: the field of strftime, and the text that it stands for.
_FIELDS = {
    **dict.fromkeys(["yyyy", "uuuu", "YYYY"], ("%Y", "[0-9]{4}")),
    **dict.fromkeys(["yy", "uu"], ("%y", "[0-9]{2}")),
    **{"MMMM": ("%B", "[A-Za-z]{3,9}"), "MMM": ("%b", "[A-Za-z]{3}")},
    **{"MM": ("%m", "[0-9]{2}"), "M": ("%m", "[0-9]{1,2}")},
    **{"dd": ("%d", "[0-9]{2}"), "DD": ("%d", "[0-9]{2}"), "d": ("%d", "[0-9]{1,2}")},
    **{"EEEE": ("%A", "[A-Za-z]{6,9}"), "EEE": ("%a", "[A-Za-z]{3}")},
    **{"HH": ("%H", _HOURS), "H": ("%H", "(?:[01]?[0-9]|2[0-3])")},
    **{"hh": ("%I", "(?:0[1-9]|1[0-2])"), "h": ("%I", "(?:1[0-2]|0?[1-9])")},
    **{"mm": ("%M", _SIXTY), "ss": ("%S", _SIXTY), "a": ("%p", "[AaPp][Mm]")},
    **{"S" * digits: ("%f", f"[0-9]{{{digits}}}") for digits in range(1, 10)},
    **{"X" * times: ("%z", f"(?:Z|{offset})") for times, offset in _OFFSETS.items()},
    **{"x" * times: ("%z", offset) for times, offset in _OFFSETS.items()},
    # Contracts write Z for any zone of ISO 8601, as the standard's own examples do.
    **{"Z" * times: ("%z", f"(?:Z|{_OFFSET}:?{_SIXTY})") for times in (1, 2, 3)},
}
_OPTIONAL = {"[": "(?:", "]": ")?"}
_HOUR_FIELDS = {"%H", "%I"}
_TIME_FIELDS = {*_HOUR_FIELDS, "%M", "%S", "%f", "%p", "%z"}


def check_date_format(date_format: str) -> None:
    """Raise ValueError unless the format can read what it writes."""
    if "%" not in date_format:
        if _TIME_FIELDS.issuperset(_compiled(date_format)[1]):
            raise ValueError("it has no field of a date; write it like %d.%m.%Y or dd.MM.yyyy")
        return
    sample = datetime(2024, 12, 31, tzinfo=UTC).strftime(date_format)
    try:
        datetime.strptime(sample, date_format)  # noqa: DTZ007
    except re.error as error:
        raise ValueError("it repeats a field") from error


def read_formatted(date_format: str, text: str) -> datetime | None:
    """Read a date, or give None if the text is none of this format."""
    try:
        if "%" in date_format:
            return datetime.strptime(text, date_format)  # noqa: DTZ007
        return _read_by_letters(date_format, text)
    except ValueError:
        return None


def write_formatted(date_format: str, moment: datetime) -> str:
    """Write a date, with the format's optional parts too."""
    if "%" in date_format:
        return moment.strftime(date_format)
    return _TOKEN.sub(lambda token: _written(token[0], moment), date_format)


def has_time(letters: str) -> bool:
    return not _HOUR_FIELDS.isdisjoint(_compiled(letters)[1])


def time_pattern(letters: str) -> str:
    """Give the pattern of the times of day in this format. Raise ValueError for another kind."""
    pattern, fields = _compiled(letters)
    if not has_time(letters) or not _TIME_FIELDS.issuperset(fields):
        raise ValueError("it is no format of a time of day, such as HH:mm:ss")
    return pattern.pattern


@lru_cache(256)
def _compiled(letters: str) -> tuple[re.Pattern[str], tuple[str, ...]]:
    """Give a pattern with a group for each field, and these fields."""
    pattern, fields = "", []
    for token in (found[0] for found in _TOKEN.finditer(letters)):
        if token in _FIELDS:
            field, text = _FIELDS[token]
            pattern += f"({text})"
            fields.append(field)
        elif token[0].isascii() and token.isalpha() and token != "T":  # many leave T unquoted
            raise ValueError(f"FCD does not know the letters '{token}'")
        else:
            pattern += _OPTIONAL.get(token) or re.escape(token.strip("'") or "'")
    if len(set(fields)) < len(fields):
        raise ValueError("it repeats a field")
    if "%M" in fields and _HOUR_FIELDS.isdisjoint(fields):
        raise ValueError("mm is the minute, and MM the month; write dd.MM.yyyy or %d.%m.%Y")
    try:
        return re.compile(pattern), tuple(fields)
    except (re.error, RecursionError) as error:
        raise ValueError("its square brackets do not pair") from error


def _read_by_letters(letters: str, text: str) -> datetime | None:
    pattern, fields = _compiled(letters)
    if (match := pattern.fullmatch(text)) is None:
        return None
    found = {field: part for field, part in zip(fields, match.groups(), strict=True) if part}
    if "%f" in found:
        found["%f"] = found["%f"][:6]
    if len(found.get("%z", "")) == len("+01"):
        found["%z"] += "00"
    moment = datetime.strptime("|".join(found.values()), "|".join(found))  # noqa: DTZ007
    weekdays = (field for field in ("%a", "%A") if field in found)
    is_right = all(moment.strftime(each).lower() == found[each].lower() for each in weekdays)
    return moment if is_right else None


def _written(token: str, moment: datetime) -> str:
    if token not in _FIELDS:
        return "" if token in _OPTIONAL else token.strip("'") or "'"
    field = _FIELDS[token][0]
    if field == "%z":
        offset = moment.strftime(field) or "+0000"
        return f"{offset[:3]}:{offset[3:]}" if len(token) == 3 else offset
    text = moment.strftime(field)
    if token in ("d", "M", "H", "h"):
        return str(int(text))
    return text.ljust(9, "0")[: len(token)] if field == "%f" else text
