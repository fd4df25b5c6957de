"""The known formats, each with a header or a nesting that would mislead detection."""

import pytest

from fcd.errors import InputError
from tests.support.catalogues import CLASS, EVERY_KIND, TERMS, catalogue, irdi, pair
from tests.support.programs import ROOT
from tests.support.scoring import read


def records(content, preset, **options):
    table = read(content, "in.xml", **options)
    assert table.reading["preset"] == preset
    return [{k: v for k, v in row.items() if v is not None} for row in table.collect().to_dicts()]


def test_iso_29002_every_kind_of_value():
    assert records(EVERY_KIND, "ISO 29002-10") == [TERMS]


def test_iso_29002_conditions_and_a_property_that_repeats():
    heat = f'<v:property_value property_ref="{irdi("HEAT")}"><v:real_value>20</v:real_value>'
    first = (
        f"<v:real_value>1</v:real_value><v:environment>{heat}</v:property_value></v:environment>"
    )
    pairs = pair("R", first) + pair("R", "<v:real_value>2</v:real_value>")
    (found,) = records(catalogue(f'<item class_ref="{CLASS}">{pairs}</item>'), "ISO 29002-10")
    assert found[irdi("R")] == ["1", "2"]
    assert found[f"{irdi('R')}/environment/{irdi('HEAT')}"] == ["20", None]


def test_iso_29002_numbers_have_one_reading(fcd):
    rules = f"rules: [{{term: '{irdi('REAL')}', type: number, max: 2}}]"
    assert fcd.check(EVERY_KIND, rules, file="in.xml").status == 0


def test_iso_29002_a_value_without_a_property_is_refused():
    with pytest.raises(InputError, match="line 2: <property_value> has no property_ref"):
        read(catalogue(f'<item class_ref="{CLASS}">\n<property_value/></item>'), "in.xml")


def feature(name, *rest):
    return f"<FEATURE><FNAME>{name}</FNAME>{''.join(rest)}</FEATURE>"


def test_bmecat_1_2():
    features = [
        feature("Länge", "<FVALUE>40</FVALUE><FUNIT>MMT</FUNIT><FORDER>1</FORDER>"),
        feature("Farbe", "<FVALUE>rot</FVALUE><FVALUE>blau</FVALUE>"),
        feature("FARBE", "<FVALUE>gelb</FVALUE>"),
        feature("-", "<FVALUE>rostfrei</FVALUE>"),
        feature("SUPPLIER_AID", "<FVALUE>other</FVALUE>"),
        feature("Kopf", "<VARIANTS><VARIANT><FVALUE>rund</FVALUE></VARIANT></VARIANTS>"),
    ]
    content = f"""<!DOCTYPE BMECAT SYSTEM "bmecat_new_catalog_1_2.dtd"><BMECAT version="1.2">
      <T_NEW_CATALOG><CATALOG_GROUP_SYSTEM>{"<CATALOG_STRUCTURE type='x'/>" * 3}
      </CATALOG_GROUP_SYSTEM><ARTICLE mode="new"><SUPPLIER_AID>007</SUPPLIER_AID><ARTICLE_FEATURES>
      <REFERENCE_FEATURE_GROUP_NAME>Vorteile</REFERENCE_FEATURE_GROUP_NAME>{"".join(features)}
      </ARTICLE_FEATURES></ARTICLE></T_NEW_CATALOG></BMECAT>"""
    assert records(content, "BMEcat") == [
        {
            "SUPPLIER_AID": "007",
            "ARTICLE_FEATURES/REFERENCE_FEATURE_GROUP_NAME": "Vorteile",
            "Länge": "40",
            "Länge/@unit": "MMT",
            "Farbe": ["rot", "blau", "gelb"],
            "Vorteile": "rostfrei",
            "FEATURE/SUPPLIER_AID": "other",
            "Kopf/VARIANTS/VARIANT/FVALUE": "rund",
        }
    ]
    assert len(records(content, "BMEcat", record="CATALOG_STRUCTURE")) == 3


def test_bmecat_2005():
    template = f"<FTEMPLATE><FT_ID>{irdi('A')}</FT_ID><FT_NAME>Form</FT_NAME></FTEMPLATE>"
    texts = '<FVALUE lang="deu">Stahl</FVALUE><FVALUE lang="eng">steel</FVALUE>'
    content = f"""<BMECAT xmlns="http://www.bmecat.org/bmecat/2005fd"><T_UPDATE_PRODUCTS><PRODUCT>
      <PRODUCT_FEATURES><FEATURE>{template}<VALUE_IDREF>{CLASS}</VALUE_IDREF>
        <FVALUE_DETAILS>rund</FVALUE_DETAILS><FID>1</FID>{feature("EF000008", "<FVALUE>5</FVALUE>")}
      </FEATURE><FEATURE_GROUP>{feature("Stoff", f"<FT_IDREF>{irdi('B')}</FT_IDREF>", texts)}
      </FEATURE_GROUP></PRODUCT_FEATURES></PRODUCT></T_UPDATE_PRODUCTS></BMECAT>"""
    (found,) = records(content, "BMEcat")
    assert found == {
        irdi("A"): CLASS,
        f"{irdi('A')}/FVALUE_DETAILS": "rund",
        "EF000008": "5",
        irdi("B"): ["Stahl", "steel"],
        f"{irdi('B')}/@lang": ["deu", "eng"],
    }


def test_a_features_unit_follows_it_through_the_dictionary(fcd):
    example = ROOT / "examples" / "catalogue"
    fcd("dictionary", "import", example / "dictionary.csv")
    rules = "vocabulary: shop\nrules: [{term: length/@unit, values: [MMT]}]"
    content = (example / "bolts.xml").read_bytes()
    done = fcd.check(content, rules, "--from", "bmecat", "--to", "shop", file="in.xml")
    assert done.column("length") == ["40", "60", "3.15", "25"]
    assert done.column("length/@unit") == ["MMT", "MMT", "INH", "MMT"]
    assert done.quarantined == [3]
    assert "@unit" not in done.stderr


def test_lei_cdf():
    sources = "<l:Source><l:LEI>x</l:LEI></l:Source>" * 2
    content = f"""<l:LEIData xmlns:l="urn:l"><l:LEIHeader>{sources}</l:LEIHeader><l:LEIRecords>
      <l:LEIRecord><l:LEI>1</l:LEI></l:LEIRecord></l:LEIRecords></l:LEIData>"""
    assert records(content, "LEI-CDF", expected_terms=frozenset(["lei"])) == [{"LEI": "1"}]


def test_gdsn_items_at_every_level():
    def item(gtin, *children):
        links = (f"<catalogueItemChildItemLink>{c}</catalogueItemChildItemLink>" for c in children)
        own = f"<tradeItem><gtin>{gtin}</gtin></tradeItem>"
        return f"<catalogueItem>{own}{''.join(links)}</catalogueItem>"

    content = f"<any>{item('1', item('2', item('3')), item('4'))}</any>"
    assert records(content, "GDSN") == [{"gtin": gtin} for gtin in "1234"]


def test_an_idoc_in_an_envelope():
    texts = "".join(f'<E1MAKTM SEGMENT="1"><MAKTX>{t}</MAKTX></E1MAKTM>' for t in ("Rad", "wheel"))
    content = f"""<s:Envelope xmlns:s="urn:s"><s:Body><MATMAS05><IDOC BEGIN="1">
      <EDI_DC40 SEGMENT="1"><MESTYP>MATMAS</MESTYP></EDI_DC40><E1MARAM SEGMENT="1">
      <MATNR>000000000000004711</MATNR><LAEDA>00000000</LAEDA>{texts}</E1MARAM>
      </IDOC></MATMAS05></s:Body></s:Envelope>"""
    assert records(content, "IDoc") == [
        {
            "EDI_DC40/MESTYP": "MATMAS",
            "E1MARAM/MATNR": "000000000000004711",
            "E1MARAM/E1MAKTM/MAKTX": ["Rad", "wheel"],
        }
    ]
    assert read(content, "in.xml").warnings == []


def bmecat(*articles, **options):
    features = (
        "".join(
            feature(name, f"<FVALUE>{value}</FVALUE><FUNIT>MMT</FUNIT>")
            for name, value in each.items()
        )
        for each in articles
    )
    inner = (f"<ARTICLE><ARTICLE_FEATURES>{each}</ARTICLE_FEATURES></ARTICLE>" for each in features)
    return read(f"<BMECAT>{''.join(inner)}</BMECAT>", "in.xml", **options)


def test_bmecat_symbols_that_differ_in_case_are_two_terms():
    table = bmecat({"D": 10, "d": 4}, {"d": 5}, {"D": 11})
    assert table.collect().select("D", "d_2", "d_2/@unit").rows() == [
        ("10", "4", "MMT"),
        (None, "5", "MMT"),
        ("11", None, None),
    ]
    (only,) = table.warnings
    assert "the feature 'd' is read as 'd_2'" in only


def test_bmecat_symbols_are_numbered_alike_in_any_order_and_no_rule_mistakes_them():
    table = bmecat({"d": 4, "D": 10}, expected_terms=frozenset(["d", "d_2"]))
    assert table.collect().select("D", "d_2", "d_2/@unit").rows() == [("10", "4", "MMT")]
    with pytest.raises(InputError, match="'d' is read as 'd_2'; name both"):
        bmecat({"d": 4, "D": 10}, expected_terms=frozenset("d"))


def test_bmecat_words_that_differ_in_case_are_one_term_and_their_container_is_none():
    table = bmecat({"Länge": 1}, {"LÄNGE": 2}, {})
    assert (table.collect().columns, table.warnings) == (["Länge", "Länge/@unit"], [])
