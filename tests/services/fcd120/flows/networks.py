"""The two networks that the tests share."""

from fcd_app.example import setup
from tests.support.programs import ROOT

COLT = ROOT / "examples" / "flows"
RETAIL = setup.FOLDER / "flows"
RETAIL_TERMS = RETAIL.parent / "dictionary.csv"


def colt_with(fcd, name, change):
    """A folder with Colt's files, of which one is changed."""
    for path in COLT.glob("*.csv"):
        text = path.read_text("utf-8")
        fcd.write(f"in/{path.name}", change(text) if path.stem == name else text)
    return "in"


def exported(fcd, *options):
    assert fcd("flows", "export", "exported", *options).status == 0
    return {path.name: path.read_bytes() for path in (fcd.folder / "exported").glob("*.csv")}
