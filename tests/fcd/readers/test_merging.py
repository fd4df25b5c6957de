"""A partial update, laid over the earlier records."""

import polars as pl

from fcd.tables.table import RECORD
from fcd.tables.union import merged
from tests.support.scoring import cut, read, table_of


def earlier(table, numbers):
    return table.shape, pl.concat(table.batches()).with_columns(pl.Series(RECORD, numbers), key=1)


def filled(table):
    return [{k: v for k, v in row.items() if v is not None} for row in table.collect().to_dicts()]


def catalogue(transaction, *products):
    inside = "".join(f"<PRODUCT><SUPPLIER_PID>{each}</PRODUCT>" for each in products)
    return read(f"<BMECAT><{transaction}>{inside}</{transaction}></BMECAT>", "in.xml")


def test_a_price_update_replaces_all_prices_and_keeps_the_rest():
    text = "</SUPPLIER_PID><PRODUCT_DETAILS><KEYWORD>Bolt</KEYWORD></PRODUCT_DETAILS>"
    prices = "<PRODUCT_PRICE_DETAILS>{}</PRODUCT_PRICE_DETAILS>".format
    old = prices("<AMOUNT>1</AMOUNT><AMOUNT>2</AMOUNT><TAX>0.19</TAX>")
    whole = catalogue("T_NEW_CATALOG", f"P1{text}{old}")
    new = f"</SUPPLIER_PID>{prices('<AMOUNT>3</AMOUNT>')}"
    update = catalogue("T_UPDATE_PRICES", f"P9{new}", f"P1{new}")
    update.warnings.append("a doubt")
    result = merged(update, [earlier(whole, [2])])
    assert filled(result) == [
        {"SUPPLIER_PID": "P9", "PRODUCT_PRICE_DETAILS/AMOUNT": ["3"]},
        {
            "SUPPLIER_PID": "P1",
            "PRODUCT_DETAILS/KEYWORD": "Bolt",
            "PRODUCT_PRICE_DETAILS/AMOUNT": ["3"],
        },
    ]
    assert (result.is_update, result.is_partial) == (True, False)
    assert (result.reading, result.warnings) == (update.reading, ["a doubt"])


def test_each_record_brings_its_own_groups_over_earlier_ones_of_any_shape():
    update = table_of([{"id": "A", "p": {"x": "new"}}, {"id": "B", "q": "new"}, {"id": "C"}])
    cut(update, [1])
    first = table_of([{"ID": "C", "P": {"y": "c"}, "n": 5}, {"ID": "A", "P": {"y": "a"}, "n": "6"}])
    second = table_of([{"q": "b", "p": {"x": "b"}, "id": "B"}])
    result = merged(update, [earlier(first, [3, 1]), earlier(second, [2])])
    assert filled(result) == [
        {"ID": "A", "n": "6", "p/x": "new"},
        {"ID": "B", "q": "new", "p/x": "b"},
        {"ID": "C", "P/y": "c", "n": "5"},
    ]
    typed = next(column for column in result.shape.columns if column.name == "n").exact_key
    assert pl.concat(result.batches())[typed].to_list() == [False, None, True]


def test_deletions_take_the_new_shape_and_a_misshapen_record_stays_so():
    update = read("id,price,dq_delete\nA,,1\nB,2,\n")
    result = merged(update, [earlier(read("name,id\nb,B,more\n"), [1])])
    assert filled(result) == [{"name": "b", "id": "B", "price": "2"}]
    assert (filled(result.deletions), result.deletions.shape) == ([{"id": "A"}], result.shape)
    assert next(result.batches()).select("row", "surplus").row(0) == (3, '["more"]')


def test_without_earlier_records_the_update_stays_as_it_is():
    result = merged(catalogue("T_UPDATE_PRICES", "P1</SUPPLIER_PID>"), [])
    assert (filled(result), result.is_partial) == ([{"SUPPLIER_PID": "P1"}], False)
