"""Delimited text that can be read in one way only, but was probably meant in another."""

import pytest

from fcd.errors import InputError
from tests.workbooks.making import read

TEXTS = {
    "every row holds '~'; --delimiter": b"id~name\n1~Ada\n",
    "is each row in quotes": b'"id,name"\n"1,Ada"\n',
    "row 1 under this header seems to hold other rows": b'id,name\n1,"Big\n2,pipe 5"\n3,x\n',
}


@pytest.mark.parametrize("warning", TEXTS)
def test_odd_splitting_gets_a_warning(warning):
    (only,) = read(TEXTS[warning]).warnings
    assert warning in only


@pytest.mark.parametrize(
    "content",
    [
        b"country,2023,2024\nDE,1999,2000\n",
        b"id,name\nS1,Total\n",
        b"name,city\nTotal,Paris\n",
        b'id,address\n1,"Main St 1, Floor 2\nLeeds"\n',
        b"id,name,mass\nS1,Ada,n/a\nS2,Bo,5\nS3,Cy,6\n",
    ],
)
def test_ordinary_files_get_none(content):
    assert read(content).warnings == []


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff\ufeffid,name\n1,Ada\n".encode(),
        b"id,name\r\n1,Ada\r\n\x1a",
        b"id,name\r\n1,Ada\x1a",
        b"List of 05.01.2024\n---------\nid|name\n1|Ada\n",
    ],
)
def test_marks_and_lines_around_the_table_are_no_data(content):
    assert read(content).collect().to_dicts() == [{"id": "1", "name": "Ada"}]


@pytest.mark.parametrize(
    ("content", "cause"), [(b"BZh91AY&SY\x01\x83", "unpack it"), (b"%PDF-1.4\n%\xe2\n", "a PDF")]
)
def test_other_files_are_not_read_as_text(content, cause):
    with pytest.raises(InputError, match=cause):
        read(content, "in.csv")
