"""Quotes, escapes, padding and frames: each is read as its writer meant, or refused."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fcd.errors import InputError
from fcd.readers.delimited import blocks
from tests.support.scoring import read

PLAIN_ROWS = "".join(f"W{n},Ash {n},DE\n" for n in range(9000))
"""Enough to be judged by their outline, and to lie beyond the first rows."""


def rows(content, **options):
    frame = read(content, **options).collect().fill_null("")
    return [frame.columns, *map(list, frame.rows())]


@pytest.mark.slow
@given(
    body=st.lists(
        st.lists(st.text("an,'\"\\^\n\t", min_size=1, max_size=4), min_size=3, max_size=3)
    ),
    quote=st.sampled_from("\"'"),
    escape=st.sampled_from("\\^"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONE]),
    doubles=st.booleans(),
    piece=st.sampled_from([7, 2**20]),
)
def test_what_pythons_csv_escapes_is_read_back(body, quote, escape, quoting, doubles, piece):
    body, text = [[f"k{first}", *others] for first, *others in body], io.StringIO()
    dialect = {"quotechar": quote, "escapechar": escape, "quoting": quoting, "doublequote": doubles}
    csv.writer(text, lineterminator="\n", **dialect).writerows([["a", "b", "c"], *body])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "PIECE_BYTES", piece)
        found = rows(text.getvalue(), delimiter=",", header_row=1, quote=quote, escape=escape)
    assert found[1:] == body


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ('a,b\n"x,5"\n', {"quote": ""}, ['"x', '5"']),
        ("a,b\n'O''Neil, J',\"x\"\n", {"quote": "'"}, ["O'Neil, J", '"x"']),
        ('a,b\n"x""y",z\n', {"escape": '"'}, ['x"y', "z"]),
        ('a,b\n"C:\\dir\\",x\n', {}, ["C:\\dir\\", "x"]),
        ('a,b\n5" nail,"C:\\dir\\"\n', {}, ['5" nail', "C:\\dir\\"]),
        ('a,b\n"C:\\dir\\",5" nail\n', {}, ["C:\\dir\\", '5" nail']),
        ("a,b\nC:\\new\\,\\\\host\\temp\n", {}, ["C:\\new\\", "\\\\host\\temp"]),
        ('a,b\n1,"{""k"": ""\\""q\\""""}"\n', {}, ["1", '{"k": "\\"q\\""}']),
        ("a,b\nO\\'Neil,x\n", {"escape": ""}, ["O\\'Neil", "x"]),
        ("a,b\nC:\\dir,\\N\n", {"escape": "\\"}, ["C:\\dir", ""]),
        ("a\tb\nx\\ny\\tz\\\\n\t\\\\N\n", {"escape": "\\"}, ["x\ny\tz\\n", "\\N"]),
        ("a\tb\nx\r\\\ny\\\tz\t\\0\n", {"escape": "\\"}, ["x\r\ny\tz", "\0"]),
        ('a~|~b\n"x~|~y"~|~z~|\n', {"delimiter": "~|~"}, ["x~|~y", "z~|"]),
        ("a¦b\nx¦y\n", {"delimiter": "¦"}, ["x", "y"]),
        ('"a", "b"\n"x, y", " z\nz"\n', {}, ["x, y", " z\nz"]),
        ("a  ; b\nx  ;   5\n", {}, ["x", "5"]),
        ("a,b\nx, y\n", {}, ["x", " y"]),
        ("x, y\n", {"columns": ("a", "b")}, ["x", "y"]),
        (" a | b \n---+---\n x | y\n(1 row)\n", {}, ["x", "y"]),
        ('="a",b\n="01,2","=""007"""\n', {}, ["01,2", "007"]),
        ('a,b\n"x","=""007"""\n', {}, ["x", "007"]),
        ('a,b\n="",="a"&"b"\n', {}, ["", '="a"&"b"']),
        ('a,b\n\ufeff"x,y",z\n', {}, ["x,y", "z"]),
        ('|a  |b|\n|"x |y|\n', {}, ['"x', "y"]),
        ("| a | b |\n|---|--:|\n| x \\| y | 5 |\n", {}, ["x | y", "5"]),
        ('+----+---+\n| a  | b |\n+----+---+\n| "x | y |\n+----+---+\n', {}, ['"x', "y"]),
        ('a,b\n1,"t\n|p|q|\n|---|---|\n|r|s|"\n', {}, ["1", "t\n|p|q|\n|---|---|\n|r|s|"]),
    ],
)
def test_read_as_meant(content, options, expected):
    assert rows(content, **options) == [["a", "b"], expected]


@pytest.mark.parametrize("above", ["", PLAIN_ROWS], ids=["first", "far down"])
@pytest.mark.parametrize(
    ("lines", "option"),
    [
        ('V1,"Oak,DE\nV2,Elm,ZZ\nV3,Pipe 12",FR', "--quote"),
        ('V1,"Oak,DE\r\nV3,Pipe 12",FR\r', "--quote"),
        ('V1,",DE\nV2,",FR', "--quote"),
        ('"V1,Oak,DE\nV2,Elm,ZZ\nV3",Ash,FR', "--quote"),
        ('V1,Oak,"DE\nV2,Elm, Co,ZZ\n\nV3,Ash,FR"', "--quote"),
        ('V1,"Oak,DE\nV2,Elm,ZZ\nV3,Ash,FR"', "--quote"),
        ('V1,"Oak\nV3,Pipe 12",FR', "--quote"),
        ('V1,"Oak,DE\nV2,12" pipe,FR', "--quote"),
        ('"V1","3/4\\" brass","DE"', "--escape"),
        ('V1,"3/4\\", brass",DE', "--escape"),
        ('V1,Oak,"5\\""\nV2,Elm,"6\\""', "--escape"),
        ('V1,"The \\"Oak\\"",DE', "--escape"),
        ('V1,3/4\\" brass,DE', "--escape"),
        ("V1,Oak\\, Elm,", "--escape"),
        ("V1,O\\'Neil,IE", "--escape"),
    ],
)
def test_refused_with_the_line_and_the_option(above, lines, option):
    line = 2 + above.count("\n")
    with pytest.raises(InputError, match=f"line {line}: .*{option}"):
        read(f"id,name,country\n{above}{lines}\n{above}")


@pytest.mark.parametrize(
    "cell",
    [
        r"Dock 4\nGate 2",
        r"a\r\nb",
        r"Weg 2\n89073 Ulm",
        r"one\ntwo",
        r"one\ttwo",
        r"PO BOX\nin town",
    ],
)
def test_an_escaped_line_break_needs_no_null_to_be_known(cell):
    with pytest.raises(InputError, match=r"line 2: .*--escape"):
        read(f"id\tstreet\n1\t{cell}\n")


@pytest.mark.parametrize(
    "cell",
    [
        r"C:\nVidia",
        r"CORP\nina",
        r"CORP\n12345",
        r"C:\new folder\temp",
        r"\\nas\new",
        r".\new",
        r"docs\notes.txt",
        r"%TEMP%\new",
        "D:\\dir\\",
    ],
)
def test_a_path_is_no_escape(cell):
    assert rows(f"dir,fax\n{cell},1\n")[1] == [cell, "1"]


def test_one_sure_path_shows_that_a_file_is_no_dump():
    assert rows("dir,fax\ndocs\\new,1\ndocs\\old,2\n")[1] == [r"docs\new", "1"]


def test_a_path_may_end_a_cell_beside_a_null():
    assert rows("dir,fax\nD:\\dir\\,\\N\n")[1] == ["D:\\dir\\", "\\N"]


@pytest.mark.parametrize("lines", ['"Best\nPipe"', '"\n"', '"Best\nOak\nPipe"'])
def test_in_one_column_each_line_of_a_cell_may_be_a_row(lines):
    content = f"name\nAsh\n{lines}\nElm\n"
    with pytest.raises(InputError, match=r"line 3: .*--quote none"):
        read(content)
    assert len(rows(content, quote="")) == content.count("\n")


def test_a_dump_is_known_by_its_nulls():
    with pytest.raises(InputError, match=r"line 3: .*--escape"):
        read("id\tstreet\n1\t\\N\n2\tDock 4\\nGate 2\n")
    assert rows("id\tstreet\n1\t\\N\n")[1] == ["1", "\\N"]


@pytest.mark.parametrize("above", ["", PLAIN_ROWS], ids=["first", "far down"])
@pytest.mark.parametrize(
    "cell",
    [
        "Dock 4\nGate 2",
        "Main St 1, Floor 2\nLeeds, UK",
        "Main St 1\nLeeds,UK",
        "Size 1,5 mm\nBrass\nWeight 2 kg",
        "1. Open\n2. Close, then lock\n\n3. Go",
    ],
)
def test_a_real_cell_of_several_lines_is_read(above, cell):
    assert rows(f'id,name,country\n{above}V1,"{cell}",DE\n')[-1] == ["V1", cell, "DE"]
    assert rows(f'id,address\nV1,"{cell}"\n')[-1] == ["V1", cell]


def test_a_named_quote_is_trusted():
    assert rows('id,name\n1,"Big\n2,pipe 5"\n', quote='"')[1:] == [["1", "Big\n2,pipe 5"]]


@pytest.mark.parametrize(
    ("content", "options", "says"),
    [
        ("id~name\n1~Ada\n", {}, "line 1: .*hold '~'.*--delimiter"),
        ("id;name\n1;Ada\n", {"delimiter": ","}, "line 1: .*hold ';'.*--delimiter"),
        ('"id,name"\n"1,Ada"\n', {}, "line 1: .*quotes around each row"),
        ('"id,name";;\n"1,Ada";;\n', {}, "line 1: .*hold ','"),
        ('id,name\n"1,Ada"\n"2,Bo"\n', {}, "line 1: .*one column"),
        ("id;price,EUR\n1;2,5\n", {}, "may be ',' or ';'.*--delimiter"),
        ("'id','name'\n'x','y'\n", {}, "line 1: .*single quotes"),
        ("id~|~name\nx~|~y\n", {}, "line 1: .*several characters"),
        ('name\n"Oak\nElm\nPipe 12"\nAsh\n', {}, "line 2: .*--quote"),
        ("a,b\n", {"quote": "ab"}, "--quote is one"),
        ("a,b\n", {"delimiter": '","'}, "must not hold the quote"),
    ],
)
def test_a_doubtful_dialect_is_refused(content, options, says):
    with pytest.raises(InputError, match=says):
        read(content, **options)


def test_a_list_of_several_pages():
    head = "{}  Vendor list  {}\n------------------\n|No.|Name   | Sum|\n|----------------|\n"
    first = head.format("29.12.2026", 1) + '|001|"A" B  |  1 |\n|002|C|D    |  2-|\n'
    second = head.format("\f29.12.2026", 2) + "|003|E      |  4 |\n|*  |       |  9 |\n"
    table = read(f"{first}------------------\n\n{second}------------------\n")
    assert table.collect().rows() == [
        ("001", '"A" B', "1"),
        ("002", "C|D", "2-"),
        ("003", "E", "4"),
    ]
    skipped = {each["row"]: each["kind"] for each in table.reading["skipped"]}
    assert [skipped[row] for row in (1, 4, 9, 11, 14)] == [
        *("title", "dashes", "page line", "repeated header", "total")
    ]
