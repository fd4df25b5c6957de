"""What editors, web pages and chats leave in a rule file. Lines keep their numbers."""

import re

import yaml

CURLY_QUOTES = re.compile("[\u2018\u201a\u201c\u201e].*[\u2018\u2019\u201c\u201d]", re.DOTALL)

_FENCED = re.compile(r"(\s*)```[\w-]*[ \t]*(\r?\n.*\n)```\s*", re.DOTALL)
_ODD_SPACE = re.compile("[\t\xa0\u2007\u202f]")
_TAB_INDENT = re.compile(r"^ *\t[ \t]*[^\s#]", re.MULTILINE)
_STRING_OR_COMMENT = re.compile(r'"(?:\\.|[^"\\\n])*"?|//.*|/\*(?s:.*?)(?:\*/|\Z)')


def without_fence(text: str) -> str:
    """The content of a Markdown code block, if that is all there is."""
    fenced = _FENCED.fullmatch(text) if text.lstrip().startswith("```") else None
    return fenced[1] + fenced[2] if fenced else text


def without_json_comments(text: str) -> str:
    def blank(found: re.Match[str]) -> str:
        return found[0] if found[0].startswith('"') else re.sub(r"[^\r\n]", " ", found[0])

    return _STRING_OR_COMMENT.sub(blank, text) if "/" in text else text


def with_plain_spaces(text: str) -> str:
    """Tabs and no-break spaces between values become spaces. Those inside a value stay."""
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
    """The indentation of a value's further lines is no part of it."""
    if token.style in ("'", '"'):
        return written
    written = re.sub(r"(?<=\n)[ \xa0]+", lambda indent: " " * len(indent[0]), written)
    # PyYAML ends a plain value at a tab, and then refuses the tab.
    return written.replace("\t", " ") if token.plain else written
