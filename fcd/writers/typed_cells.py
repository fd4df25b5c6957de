"""A text becomes a workbook's number, boolean or time only if it is read back as the same text."""

import re
from contextlib import suppress
from datetime import datetime, timedelta

_NUMBER = re.compile(r"0|-?[1-9][0-9]*|-?(0|[1-9][0-9]*)\.[0-9]*[1-9]")
_PADDED = re.compile(r"0[0-9]{1,14}")
_CLOCK = r"([0-9]{2}|[1-9][0-9]{2,3}):([0-5][0-9]):([0-5][0-9](?:\.(?!000)[0-9]{3})?)"
_MOMENT = re.compile(rf"[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}(T(?!00:00:00$){_CLOCK})?")
_DIGITS_KEPT = 15
_LONGEST_NUMBER = 40
_DAY = timedelta(days=1)
_EPOCH = datetime(1899, 12, 30)  # noqa: DTZ001
# Excel takes 1900 for a leap year, so programs disagree about the days before this one.
_FIRST_SURE_DAY = "1900-03-01"


def typed_cell(text: str) -> tuple[float | bool, str] | None:
    """Give the value to store and its number format, or None if it must stay text."""
    if text in ("true", "false"):
        return text == "true", "General"
    if _NUMBER.fullmatch(text) and len(text) <= _LONGEST_NUMBER:
        is_kept = len(text.replace(".", "").lstrip("-0")) <= _DIGITS_KEPT
        return (float(text), "General" if "." in text else "0") if is_kept else None
    if _PADDED.fullmatch(text):
        return float(text), "0" * len(text)
    clock = "hh:mm:ss.000" if "." in text else "hh:mm:ss"
    if found := re.fullmatch(_CLOCK, text):
        hours, minutes, seconds = map(float, found.groups())
        days = timedelta(hours=hours, minutes=minutes, seconds=seconds) / _DAY
        return days, clock if days < 1 else clock.replace("hh", "[h]")
    if _MOMENT.fullmatch(text) and text >= _FIRST_SURE_DAY:
        with suppress(ValueError):
            days = (datetime.fromisoformat(text) - _EPOCH) / _DAY
            return days, f"yyyy-mm-dd {clock}" if "T" in text else "yyyy-mm-dd"
    return None
