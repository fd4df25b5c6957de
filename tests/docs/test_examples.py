"""The examples of the README and the manual do what their pages say."""

import re

import pytest
import typer

from fcd_app.cli import command_line
from tests.docs.pages import BENCHMARKS, DATA, PAGES, PROGRAMS, blocks_of, fcd_calls, shows
from tests.docs.reader import faults_of, follow

MANUAL = [page for page in PAGES if page != BENCHMARKS]
# tests/docs/test_kafka_examples.py follows these, beside the other tests that need the broker.
NEED_KAFKA = ("mesh.md", "front-door.md")
WITH_EXAMPLES = [
    page
    for page in MANUAL
    if page.name not in NEED_KAFKA and any(block.is_run for block in blocks_of(page))
]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
@pytest.mark.slow
def test_a_page_can_be_followed(page, tmp_path, programs):
    faults = faults_of(follow(page, tmp_path, programs))
    assert not faults, "\n".join(faults)


def test_a_wrong_page_is_noticed(tmp_path, programs):
    page = tmp_path / "page.md"
    page.write_text(
        "```sh\necho right\n```\n```text\nwrong\n```\n\n"
        "```sh\ntrue    # exits 1\nfalse | cat\n```\n\n"
        "```python\nassert 1 == 2\n```\n\n"
        "<!-- not run: it would fail -->\n```sh\nfalse\n```\n"
    )
    faults = faults_of(follow(page, tmp_path, programs))
    assert [fault.split(": ")[0] for fault in faults] == [f"page.md:{n}" for n in (8, 8, 13, 1)]


@pytest.mark.parametrize(
    ("shown", "is_shown"),
    [
        ("a 1\nb\nc", True),
        ("a...\n...\nc", True),
        ("...\na   1\n...", True),
        ("a 1\nb", False),
        ("a 2\n...", False),
        ("a...c", False),
        ("...\nc\n...\nb", False),
    ],
)
def test_only_an_ellipsis_stands_for_other_output(shown, is_shown):
    assert shows(shown, "a 1\nb\nc\n") is is_shown


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_no_block_escapes_the_tests(page):
    blocks = blocks_of(page)
    assert [block.place for block in blocks if block.language not in {*PROGRAMS, *DATA}] == []
    # An indented block, or one fenced with tildes, would not be found at all.
    assert not re.search(r"^(\s*~~~|[ >]+```)", page.read_text(encoding="utf-8"), re.MULTILINE)


@pytest.fixture(scope="module")
def commands():
    return typer.main.get_command(command_line(None))


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_commands_that_are_not_run_exist(page, commands):
    lines = re.findall(r"`(fcd [^`]+)`", page.read_text(encoding="utf-8"))
    for block in blocks_of(page):
        if block.why_not_run or block.language in ("ini", "crontab"):
            lines += [command for command, _status in block.commands]
    calls = [call for line in lines for call in fcd_calls(line)]
    assert [(call, word) for call in calls if (word := unknown_word(commands, call))] == []


def test_an_unknown_command_or_flag_is_noticed(commands):
    line = "A=1 fcd --reason r feed set f --withhold | fcd feed mend && bin/fcd check --fast"
    found = [unknown_word(commands, call) for call in fcd_calls(line)]
    assert found == [None, "mend", "--fast"]


def unknown_word(command, words):
    words = iter(words)
    for word in words:
        options = {
            name: each for each in command.params for name in each.opts + each.secondary_opts
        }
        if word.startswith("--"):
            if word not in options:
                return word
            if not options[word].is_flag:
                next(words, None)
        elif hasattr(command, "commands"):
            if word not in command.commands:
                return word
            command = command.commands[word]
    return None
