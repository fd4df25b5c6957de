"""Reads the examples out of the README and the manual. docs/testing.md has the conventions."""

import re
import shlex
from dataclasses import dataclass

from tests.support.programs import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Its commands take minutes, and what they print depends on the machine.
BENCHMARKS = ROOT / "docs" / "benchmarks.md"

PROGRAMS = ("sh", "python")
DATA = {"crontab", "csv", "ini", "json", "mermaid", "nginx", "sparql", "text", "xml", "yaml", "yml"}

_BLOCK = re.compile(r"^```(?P<language>\w*)\n(?P<text>.*?)^```$", re.DOTALL | re.MULTILINE)
_NOT_RUN = re.compile(r"<!-- not run: (.+) -->$")
_SAVED_AS = re.compile(r"\sas\s`([\w.-]+)`:$")
_BEFORE_THE_ACCOUNT = ("-u", "-o", "-g", "*")  # the service's account is named fcd too
_STATUS = re.compile(r"# exits (\d+)")


@dataclass
class Block:
    place: str
    language: str
    text: str
    why_not_run: str | None = None
    saved_as: str | None = None
    shown_output: str | None = None

    @property
    def is_run(self):
        return self.language in PROGRAMS and not self.why_not_run

    @property
    def commands(self):
        """Of a shell block: each with the status that it must end with."""
        lines = self.text.replace("\\\n", "").splitlines()
        return [(line, _status_of(line)) for line in lines if line.strip()]


def blocks_of(page):
    text, blocks, end = page.read_text(encoding="utf-8"), [], 0
    for found in _BLOCK.finditer(text):
        before, end = text[end : found.start()].strip(), found.end()
        if found["language"] == "text" and not before and blocks[-1].language in PROGRAMS:
            blocks[-1].shown_output = found["text"]
            continue
        line = text.count("\n", 0, found.start()) + 1
        block = Block(f"{page.name}:{line}", found["language"], found["text"])
        if marked := _NOT_RUN.search(before):
            block.why_not_run = marked[1]
        if named := _SAVED_AS.search(before):
            block.saved_as = named[1]
        blocks.append(block)
    return blocks


def shows(shown, printed):
    """Whether a page's output is what was printed. `...` stands for any text, or any lines."""
    pattern = ""
    for line in _steady_lines(shown):
        if line.strip() == "...":
            pattern += r"(?:.*\n)*?"
        else:
            pattern += ".*".join(map(re.escape, line.split("..."))) + r"\n"
    return bool(re.fullmatch(pattern, "".join(f"{line}\n" for line in _steady_lines(printed))))


def fcd_calls(command):
    """The words after each `fcd` in a line of shell."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    calls, words, previous = [], None, None
    for word in lexer:
        if word and set(word) <= set(lexer.punctuation_chars):
            words = None
        elif words is not None:
            words.append(word)
        elif re.fullmatch(r"(.*bin/)?fcd", word) and previous not in _BEFORE_THE_ACCOUNT:
            words = []
            calls.append(words)
        previous = word
    return calls


def _status_of(line):
    said = _STATUS.search(line)
    return int(said[1]) if said else 0


def _steady_lines(text):
    """Without what differs from run to run: ids, hashes, times, and the padding of tables."""
    text = re.sub(r"[0-9a-f]{32,}", "ID", text)
    text = re.sub(r"20\d\d-\d\d-\d\d[ T]\d\d:\d\d(:\d\d(\.\d+)?)?", "TIME", text)
    text = re.sub("─+", "─", re.sub(" +", " ", text))
    return [line.rstrip() for line in text.strip("\n").splitlines()]
