"""The manual names every setting, check and format, and its links and its data are right."""

import re

import pytest

from fcd.checks import KINDS
from fcd.checks.parse import FILE_KEYS
from fcd.rules.model import RULE_OPTIONS, Party, Role
from fcd.scoring.program import terms_of
from fcd.values.identifiers import FORMATS
from fcd_app.settings import Settings
from tests.docs.pages import PAGES, blocks_of
from tests.support.messages import valid_tree
from tests.support.programs import ROOT
from tests.support.scoring import rules_of, score


def text(page):
    return (ROOT / "docs" / page).read_text(encoding="utf-8")


def examples(language):
    return [block.text for page in PAGES for block in blocks_of(page) if block.language == language]


def test_every_setting_is_documented():
    documented = set(re.findall(r"`(FCD_\w+)`", text("operation.md") + text("mesh.md")))
    assert documented == {f"FCD_{name.upper()}" for name in Settings.model_fields}


def test_every_key_of_a_rule_file_is_documented():
    names = {*KINDS, *FILE_KEYS, *RULE_OPTIONS, *FORMATS}
    assert [name for name in names if f"`{name}`" not in text("rules.md")] == []


@pytest.mark.parametrize("rules", examples("yaml"), ids=len)
def test_the_rule_files_run(rules):
    record = dict.fromkeys(terms_of(Party("docs", Role.FEED, parsed := rules_of(rules))), "1")
    columns = {name: value for name, value in record.items() if name not in parsed.derive}
    assert score([columns], rules).report["checks"] or parsed.match


@pytest.mark.parametrize("message", examples("xml"), ids=len)
def test_the_messages_are_valid(message):
    valid_tree(message.encode())


def test_the_readme_lists_every_page():
    listed = re.findall(r"\| \[.*?\]\(docs/(.*?)\)", (ROOT / "README.md").read_text("utf-8"))
    assert sorted(listed) == [page.name for page in PAGES[1:]]


@pytest.mark.parametrize(
    "page", [*PAGES, *sorted(ROOT.glob("examples/**/*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    for path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"


def anchors_of(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


@pytest.mark.parametrize("page", ["architecture.md", "compatibility.md", "testing.md"])
def test_the_source_files_that_a_page_names_exist(page):
    prose = re.sub(r"Write\s`.*?`", "", text(page))  # those are for the reader to make
    named = re.findall(r"`((?:fcd\w*|app|tests)/[\w./-]*)`", prose)
    tops = [
        ROOT,
        ROOT / "app",
        ROOT / "console",
        ROOT / "dictionary",
        ROOT / "runtime",
        *ROOT.glob("services/*"),
    ]
    assert named
    assert [name for name in named if not any((top / name).exists() for top in tops)] == []
