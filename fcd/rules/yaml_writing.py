"""Documents are written as YAML in which text stays text, whichever parser reads it."""

import math
import re
import textwrap
from collections.abc import Iterable, Mapping
from typing import Any

import yaml

from fcd.rules.yaml_text import CURLY_QUOTES

_WIDTH = 100
_SCORE = re.compile(r"[1-9][0-9]?(\.[0-9]{1,14})?")
_TEXT, _LIST = "tag:yaml.org,2002:str", "tag:yaml.org,2002:seq"
# PyYAML quotes `NO` and `0042` by itself, but not `0089`, `7E2` or `Y`. Patterns are quoted too.
_NOT_PLAINLY_TEXT = re.compile(r"[-+]?\.?[0-9][0-9_.]*([eE][-+]?[0-9]+)?|0o[0-7]+|[yYnN]|.*\\.*")


def write_yaml(document: Any) -> str:
    return _dump(document, flow=None, width=_WIDTH)


def write_yaml_item(value: Any, key: str | None = None, *, is_block: bool = False) -> str:
    """Write an item of a list, or with a key an entry of a mapping, on one line if it fits.

    An item that `is_block` has a line for each key, so that further keys can follow.
    """
    line = _scalar(value)
    if key is not None:
        return f"{key}: {line}"
    if len(line) <= _WIDTH - 4 and not is_block:
        return f"- {line}"
    is_flat = isinstance(value, dict) and not any(isinstance(v, dict) for v in value.values())
    return _dump([value], flow=False if is_flat else None, width=_WIDTH - 12).rstrip("\n")


def write_yaml_section(value: Any, key: str) -> str:
    """Write an entry with a line for each key of a mapping, and for each mapping of a list."""
    if isinstance(value, Mapping) and value:
        value = with_plain_scores(value) if key == "match" else value
        lines = [write_yaml_section(each, own) for own, each in value.items()]
    elif isinstance(value, list) and value and isinstance(value[0], Mapping):
        lines = list(map(write_yaml_item, value))
    else:
        return write_yaml_item(value, _scalar(key))
    return f"{_scalar(key)}:\n" + textwrap.indent("\n".join(lines), "  ")


def with_plain_scores(match: Mapping[str, Any]) -> dict[str, Any]:
    """Give the scores of `match` as numbers, though every value is stored as text."""
    plain = dict(match)
    for key in ("same", "unsure"):
        if isinstance(score := plain.get(key), str) and _SCORE.fullmatch(score):
            plain[key] = float(score) if "." in score else int(score)
    return plain


def _scalar(value: Any) -> str:
    return _dump([value], flow=True, width=math.inf).strip()[1:-1]


class _Dumper(yaml.SafeDumper):
    """The dumper quotes whatever a reader of YAML 1.1 or 1.2 would not take for text."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        is_odd = _NOT_PLAINLY_TEXT.fullmatch(data) or CURLY_QUOTES.fullmatch(data)
        style = "'" if is_odd else None
        return self.represent_scalar(_TEXT, data, style if data.isprintable() else '"')

    def represent_dict(self, data: Any) -> yaml.MappingNode:
        if isinstance(match := data.get("match"), Mapping):
            data = {**data, "match": with_plain_scores(match)}
        return super().represent_dict(data)

    def represent_list(self, data: Iterable[Any]) -> yaml.SequenceNode:
        """Write a list. A long one of phrases gets a line for each, so that none is folded."""
        texts = [item for item in data if isinstance(item, str)]
        is_prose = any(" " in text for text in texts) and len(", ".join(texts)) > _WIDTH / 2
        is_flat = not any(isinstance(item, list | dict) for item in data)
        flow = False if is_prose else is_flat or None
        return self.represent_sequence(_LIST, data, flow_style=flow)


_Dumper.add_representer(dict, _Dumper.represent_dict)
_Dumper.add_representer(list, _Dumper.represent_list)
_Dumper.add_representer(str, _Dumper.represent_str)


def _dump(document: Any, *, flow: bool | None, width: float) -> str:
    options: dict[str, Any] = {"allow_unicode": True, "sort_keys": False, "width": width}
    text: str = yaml.dump(document, Dumper=_Dumper, default_flow_style=flow, **options)
    return text
