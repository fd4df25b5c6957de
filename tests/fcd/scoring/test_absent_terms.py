import pytest

from fcd.values.near_names import is_near

NEAR = """
iban iban_no | iban IBANNr | iban SupplierIBAN | iban ibna | country countyr | country county
vat VAT-ID | vat vta | zip zipcode | email E-Mail | currency curr | strasse Straße | numero Número
valid_from ValidFrom | valid_from valid_form | phone phone1 | country address/country
bic SWIFTBIC | city billingcity | date update_date | id VENDORID
iban iban/value | address/country adress/country | address/country address.country
vat_id vat_no | material_no MaterialNumber | customer_number cust_no | country_code ctry_cd
quantity qty | amt amount | payment_terms pmt_terms | account_no acct_nr | postcode postal_code
"""
FAR = """
iban name | iban isbn | id valid | date rate | state status | state date | phone1 phone2
valid_from valid_to | bank/iban bank | billing/country shipping/country | vat cat | city country
address/state address/street | first_name last_name | a b | height weight | min_price max_price
supplier_id supplier_name | vat_id tax_no | part_no plant_no | qty city | amt amendments
city capacity | city CAPACITY | capacity city | id VALID | date update | state statement
"""


def pairs(text):
    return [tuple(pair.split()) for line in text.strip().splitlines() for pair in line.split("|")]


@pytest.mark.parametrize(("term", "column"), pairs(NEAR))
def test_a_name_is_near(term, column):
    assert is_near(term, column)


@pytest.mark.parametrize(("term", "column"), pairs(FAR))
def test_a_name_is_another(term, column):
    assert not is_near(term, column)


@pytest.mark.parametrize(
    ("column", "optional", "status"),
    [("iban_no", "", 2), ("note", "", 0), ("iban_no", "iban", 0), ("iban_no", "iban_no", 0)],
)
def test_one_file_of_a_folder_cannot_rename_a_term(fcd, column, optional, status):
    fcd.write("parts/1.csv", "id,iban\nS1,GB82WEST12345698765432\n")
    fcd.write("parts/2.csv", f"id,{column}\nS2,garbage\n")
    rules = fcd.write(
        "rules.yaml", f"optional: [{optional}]\nrules: [{{term: iban, format: iban}}]"
    )
    done = fcd("check", "parts", "--rules", rules)
    assert (done.status, "2.csv: it has 'iban_no'" in done.stderr) == (status, status == 2)


def test_nor_can_it_on_a_feed(wall, fcd):
    wall.add_feed({"rules": [{"term": "iban", "format": "iban"}]})
    folder = fcd("app", "folder", "app").stdout.strip()
    fcd.write(f"{folder}/parts/1.csv", "id,iban\nS1,GB82WEST12345698765432\n")
    fcd.write(f"{folder}/parts/2.csv", "id,iban_no\nS2,garbage\n")
    done = fcd("publish", "parts", "--stored", "--to", "crm", "--as", "app")
    assert "2.csv: it has 'iban_no'" in done.stderr
