"""The manual names every setting, check and format, and its examples are real."""

import re

import pytest

from fcd.checks import KINDS
from fcd.checks.parse import FILE_KEYS, RULE_OPTIONS
from fcd.values.identifiers import FORMATS
from fcd_app.settings import Settings
from tests.support.messages import valid_tree
from tests.support.programs import ROOT
from tests.support.scoring import score

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text(page):
    return (ROOT / "docs" / page).read_text(encoding="utf-8")


def examples(language):
    block = re.compile(rf"```{language}\n(.*?)```", re.DOTALL)
    return [each for page in PAGES for each in block.findall(page.read_text(encoding="utf-8"))]


def test_every_setting_is_documented():
    documented = set(re.findall(r"`(FCD_\w+)`", text("operation.md") + text("mesh.md")))
    assert documented == {f"FCD_{name.upper()}" for name in Settings.model_fields}


def test_every_key_of_a_rule_file_is_documented():
    names = {*KINDS, *FILE_KEYS, *RULE_OPTIONS, *FORMATS}
    assert [name for name in names if f"`{name}`" not in text("rules.md")] == []


@pytest.mark.parametrize("rules", examples("yaml"), ids=len)
def test_the_rule_files_run(rules):
    assert score([{"id": "1"}], rules).report["checks"]


def test_the_message_is_valid_and_passes(fcd):
    (message,) = examples("xml")
    valid_tree(message.encode())
    assert fcd.check(message, file="message.xml").status == 0


def test_the_dictionary_imports(fcd):
    (dictionary,) = examples("csv")
    assert (
        fcd("dictionary", "import", fcd.write("d.csv", dictionary), "--json").json["terms_added"]
        == 2
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
