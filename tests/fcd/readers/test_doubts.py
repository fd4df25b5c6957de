"""What stands around a table, and files that are none."""

import pytest

from fcd.errors import InputError
from tests.fcd.readers.workbook.making import read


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
def test_ordinary_files_get_no_warning(content):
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
