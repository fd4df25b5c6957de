"""Rule documents are read from YAML with every value as text: `NO` and `0042` stay as typed.

What editors, web pages and chats leave in a file is taken out first. Lines keep their numbers.
"""

import json
import re
from contextlib import suppress
from typing import Any

import yaml

from fcd.errors import Place, RuleError
from fcd.rules.document import MAX_DEPTH, Node

# Aliases can make a small file stand for a huge tree.
_MAX_NODES = 2_000_000
_LONG_DOCUMENT = 20_000
CURLY_QUOTES = re.compile("[\u2018\u201a\u201c\u201e].*[\u2018\u2019\u201c\u201d]", re.DOTALL)

_FENCED = re.compile(r"(\s*)```[\w-]*[ \t]*(\r?\n.*\n)```\s*", re.DOTALL)
_ODD_SPACE = re.compile("[\t\xa0\u2007\u202f]")
_TAB_INDENT = re.compile(r"^ *\t[ \t]*[^\s#]", re.MULTILINE)
_STRING_OR_COMMENT = re.compile(r'"(?:\\.|[^"\\\n])*"?|//.*|/\*(?s:.*?)(?:\*/|\Z)')


def read_yaml(text: str, file: str) -> Node:
    """Read YAML or JSON. In JSON, `null` is no text but the absence of a value."""
    text = _without_fence(text)
    as_json = _as_json(text)
    # YAML's parser takes JSON too, and knows each line, but needs seconds for a long list.
    if as_json is not None and len(text) > _LONG_DOCUMENT:
        with suppress(ValueError, RecursionError):
            return Node.of(_load_json(as_json), Place(file))
    try:
        root = yaml.compose(_with_plain_spaces(as_json or text), Loader=yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        raise _not_yaml(error, file) from error
    except yaml.reader.ReaderError as error:
        place = Place(file, text.count("\n", 0, error.position) + 1)
        raise RuleError("YAML does not allow the control character here", place) from error
    except RecursionError as error:
        raise RuleError("the rules are nested too deeply", Place(file)) from error
    if root is None:
        raise RuleError("the file is empty; for no checks, write 'rules: []'", Place(file))
    return _Converter(file, is_json=as_json is not None).convert(
        root, "the rule file", root, depth=0
    )


def _as_json(text: str) -> str | None:
    """Give the text without its comments, if it is a JSON object, trailing commas aside."""
    if not text.lstrip().startswith(("{", "//", "/*")):
        return None
    bare = _without_json_comments(text)
    try:
        json.loads(re.sub(r",(?=\s*[\]}])", "", bare), parse_int=str)
    except (ValueError, RecursionError):
        return None
    return bare


def _load_json(text: str) -> Any:
    """Parse JSON quickly. A ValueError leaves the text to YAML's parser, which names the line."""

    def once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(entries := dict(pairs)) < len(pairs):
            raise ValueError("a key is given twice")
        return entries

    document = json.loads(
        text, object_pairs_hook=once_each, parse_float=str, parse_int=str, parse_constant=str
    )
    if "\\ud" in text.lower():  # half of a surrogate pair cannot be encoded
        json.dumps(document, ensure_ascii=False).encode()
    return document


def _not_yaml(error: yaml.MarkedYAMLError, file: str) -> RuleError:
    mark = error.problem_mark or error.context_mark
    place = Place(file, mark.line + 1, mark.column + 1) if mark else Place(file)
    cause = f"not valid YAML: {error.problem}"
    if error.context and error.context_mark:
        cause += f" ({error.context} from line {error.context_mark.line + 1})"
    if "escape" in cause:
        cause += "; put a pattern in single quotes"
    if "'\\t'" in cause:
        cause += "; indent with spaces, not tabs"
    return RuleError(cause, place)


def _is_plain(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and node.style is None


class _Converter:
    def __init__(self, file: str, *, is_json: bool) -> None:
        self._file = file
        self._is_json = is_json
        self._nodes = 0

    def convert(self, node: yaml.Node, name: str, anchor: yaml.Node, depth: int) -> Node:
        """Convert a node. `anchor` gives its line: a value's key, or the value itself in a list."""
        place = Place(self._file, anchor.start_mark.line + 1)
        self._nodes += 1
        if depth > MAX_DEPTH or self._nodes > _MAX_NODES:
            raise RuleError("the rules are nested too deeply or repeat too much", place)
        if isinstance(node, yaml.SequenceNode):
            items = [self.convert(item, name, item, depth + 1) for item in node.value]
            return Node(items, name, place)
        if isinstance(node, yaml.MappingNode):
            return Node(self._entries(node, depth), name, place)
        try:
            # JSON writes a character beyond U+FFFF as two escapes, which YAML leaves apart.
            text = node.value.encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeDecodeError as error:
            raise RuleError("half of a surrogate pair is no character", place) from error
        if _is_plain(node) and CURLY_QUOTES.fullmatch(text):
            cause = f"{text} is in curly quotes; use straight ones, around them if they are meant"
            raise RuleError(cause, place)
        return Node(text, name, place, is_bare=_is_plain(node))

    def _entries(self, mapping: yaml.MappingNode, depth: int) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        merged = None
        for key, value in mapping.value:
            name = self.convert(key, "a key", key, depth + 1)
            if name.text() in entries:
                raise name.error(f"the key '{name.text()}' is given twice")
            if self._is_json and _is_plain(value) and value.value == "null":
                continue
            entries[name.text()] = self.convert(value, f"'{name.text()}'", key, depth + 1)
            if _is_plain(key) and key.value == "<<":
                merged = entries["<<"]
        if merged:
            del entries["<<"]
            for base in merged.value if isinstance(merged.value, list) else [merged]:
                entries = base.entries() | entries
        return entries


def _without_fence(text: str) -> str:
    """Give the content of a Markdown code block, if that is all there is."""
    fenced = _FENCED.fullmatch(text) if text.lstrip().startswith("```") else None
    return fenced[1] + fenced[2] if fenced else text


def _without_json_comments(text: str) -> str:
    def blank(found: re.Match[str]) -> str:
        return found[0] if found[0].startswith('"') else re.sub(r"[^\r\n]", " ", found[0])

    return _STRING_OR_COMMENT.sub(blank, text) if "/" in text else text


def _with_plain_spaces(text: str) -> str:
    """Turn tabs and no-break spaces between values into spaces. Those inside a value stay."""
    spaced = _ODD_SPACE.sub(" ", text)
    # How deep a tab indents is anyone's guess, unless braces give the structure.
    if spaced == text or (_TAB_INDENT.search(text) and not text.lstrip().startswith("{")):
        return text
    pieces, done = [], 0
    for token in yaml.scan(spaced, Loader=yaml.BaseLoader):
        if isinstance(token, yaml.ScalarToken):
            start, end = token.start_mark.index, token.end_mark.index
            pieces += [spaced[done:start], _spaces_inside(text[start:end], token)]
            done = end
    return "".join([*pieces, spaced[done:]])


def _spaces_inside(written: str, token: yaml.ScalarToken) -> str:
    """Mend the indentation of a value's further lines, which is no part of it."""
    if token.style in ("'", '"'):
        return written
    written = re.sub(r"(?<=\n)[ \xa0]+", lambda indent: " " * len(indent[0]), written)
    # PyYAML ends a plain value at a tab, and then refuses the tab.
    return written.replace("\t", " ") if token.plain else written
