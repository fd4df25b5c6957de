"""Workbooks as reference lists and as dictionaries."""

from tests.fcd.readers.workbook.making import Formula, xls, xlsx

POSTCODES = [["Known postcodes"], [], ["code", "city"], [(1067, "00000"), "Dresden"]]


def test_a_list_in_a_workbook(fcd):
    data = "id,postcode\na,01067\nb,1067\n"
    fcd.write("codes.xls", xls(POSTCODES))
    done = fcd.check(data, 'rules: [{term: postcode, source: "codes.xls#code"}]')
    assert done.quarantined == [2]
    added = fcd("lists", "add", "codes", "codes.xls", "--json")
    assert added.json["warnings"] == ["Skipped 1 row that is no record: row 1 (title)."]
    assert fcd("lists", "show", "codes").stdout == "code,city\n01067,Dresden\n"


def test_a_dictionary_in_a_workbook(fcd):
    rows = [["Vocabulary", "Term", "Value", "Shared Value"], ["erp", "Werk", (7, "000"), "P7"]]
    name = fcd.write("terms.xlsx", xlsx(rows, Notes=[["read me"]]))
    assert fcd("dictionary", "import", name, "--sheet", "Data").status == 0
    assert fcd("dictionary", "export").stdout.endswith(",007,P7\n")


def test_a_list_is_read_from_the_sheet_that_has_its_columns(fcd):
    data, rules = "id,postcode\na,01067\nb,DE\n", 'rules: [{term: postcode, source: "l.xlsx#code"}]'
    fcd.write("l.xlsx", xlsx(POSTCODES, Countries=[["country", "name"], ["DE", "Germany"]]))
    assert fcd.check(data, rules).quarantined == [2]
    fcd.write("l.xlsx", xlsx(POSTCODES, Old=POSTCODES))
    assert "'Old', 'Data' may hold the records" in fcd.check(data, rules).stderr


def test_a_list_with_an_error_is_refused(fcd):
    rows = [["code", "city"], ["01067", Formula("NA()", "#N/A")]]
    refused = fcd("lists", "add", "codes", fcd.write("codes.xlsx", xlsx(rows)))
    assert "in row 2, a cell holds the error of a formula" in refused.stderr
