"""Workbooks as reference lists and as dictionaries."""

from tests.workbooks.making import xls, xlsx

POSTCODES = [["Known postcodes"], [], ["code", "city"], [(1067, "00000"), "Dresden"]]


def test_a_list_in_a_workbook(fcd):
    data = "id,postcode\na,01067\nb,1067\n"
    fcd.write("codes.xls", xls(POSTCODES))
    done = fcd.check(data, 'rules: [{term: postcode, source: "codes.xls#code"}]')
    assert done.quarantined == [2]
    added = fcd("lists", "add", "codes", "codes.xls", "--json")
    assert added.json["warnings"] == []
    assert fcd("lists", "show", "codes").stdout == "code,city\n01067,Dresden\n"


def test_a_dictionary_in_a_workbook(fcd):
    rows = [["Vocabulary", "Term", "Value", "Shared Value"], ["erp", "Werk", (7, "000"), "P7"]]
    name = fcd.write("terms.xlsx", xlsx(rows, Notes=[["read me"]]))
    assert fcd("dictionary", "import", name, "--sheet", "Data").status == 0
    assert fcd("dictionary", "export").stdout.endswith(",007,P7\n")
