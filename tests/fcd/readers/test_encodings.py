"""Text is Unicode, or in the encoding that is named. Nothing is guessed."""

import pytest

from fcd.errors import InputError
from fcd.readers.source import Source
from fcd.rule_files import read_document
from tests.support.scoring import read

FORMATS = {
    "in.csv": "id,name\n1,Ada\n2,{}\n",
    "in.json": '[\n{{"name": "Ada"}},\n{{"name": "{}"}}]',
    "in.xml": "<x>\n<v><name>Ada</name></v>\n<v><name>{}</name></v></x>",
}
WORDS = [
    ("Köln", "windows-1252"),
    ("Çelik A.Ş.", "windows-1254"),
    ("Šiaulių", "windows-1257"),
    ("Wrocław", "windows-1250"),
    ("東京都", "shift_jis"),
    ("Müller", "mac_roman"),
]


@pytest.mark.parametrize("file", FORMATS)
@pytest.mark.parametrize(("word", "encoding"), WORDS)
def test_a_code_page_is_refused_until_it_is_named(file, word, encoding):
    content = FORMATS[file].format(word).encode(encoding)
    with pytest.raises(InputError, match=r"line 3: .*not UTF-8.*--encoding windows-1252"):
        read(content, file)
    table = read(content, file, encoding=encoding)
    assert (table.collect()["name"].to_list(), table.warnings) == (["Ada", word], [])


@pytest.mark.parametrize("file", FORMATS)
def test_utf8_is_not_garbled_by_a_named_code_page(file):
    with pytest.raises(InputError, match=r"is UTF-8, not windows-1252.*--encoding utf-8"):
        read(FORMATS[file].format("Müller").encode(), file, encoding="windows-1252")
    plain = read(FORMATS[file].format("Bo").encode(), file, encoding="windows-1252")
    assert plain.collect()["name"].to_list() == ["Ada", "Bo"]


def test_a_stray_byte_after_megabytes_is_refused_with_its_line():
    with pytest.raises(InputError, match="line 400002: the text is not UTF-8"):
        read(b"id,city\n" + b"1,Bonn\n" * 400_000 + b"2,K\xf6ln\n")


@pytest.mark.parametrize("declared", ["UTF-8", "US-ASCII"])
def test_xml_that_belies_its_declaration_is_refused(declared):
    content = f'<?xml version="1.0" encoding="{declared}"?>' + FORMATS["in.xml"].format("Köln")
    with pytest.raises(InputError, match=r"line 3: .*--encoding"):
        read(content.encode("cp1252"), "in.xml")


@pytest.mark.parametrize("saved", ["utf-8-sig", "utf-16", "utf-32"])
def test_a_mark_counts_for_more_than_a_named_encoding(saved):
    table = read("id,city\n1,Köln\n".encode(saved), encoding="windows-1252")
    assert table.collect().to_dicts() == [{"id": "1", "city": "Köln"}]


@pytest.mark.parametrize("saved", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_wide_text_without_a_mark_must_be_named(saved):
    content = "id,city\n1,Köln\n".encode(saved)
    for named in (None, "windows-1252", "utf-16"):
        with pytest.raises(InputError, match=r"line 1: .*--encoding"):
            read(content, encoding=named)
    assert read(content, encoding=saved).collect().rows() == [("1", "Köln")]


@pytest.mark.parametrize("cell", ["a\0", "\0a", "a\0\0\0", "a\0b\0c"])
def test_a_nul_in_a_cell_is_text(cell):
    assert read(f"id,name\n1,{cell}\n2,b\n").collect()["name"].to_list() == [cell, "b"]


def test_a_rule_file_has_no_option_to_recommend():
    with pytest.raises(InputError, match=r"line 2: the text is not UTF-8; save it as UTF-8$"):
        read_document(Source("rules.yaml", "rules:\n- term: Größe\n".encode("cp1252")))
