"""Each page and static file of the console has an address that is built in one way."""

import hashlib
from functools import cache
from pathlib import Path
from urllib.parse import quote, urlencode

PREFIX = "/console"
STATIC_FOLDER = Path(__file__).with_name("static")


def url(*segments: object, **query: object) -> str:
    """Make a page's address. Each segment is quoted, and empty values are left out of the query."""
    path = "/".join(quote(str(segment), safe="") for segment in segments)
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{PREFIX}/{path}" + (f"?{urlencode(given, doseq=True)}" if given else "")


def static(name: str) -> str:
    return f"{PREFIX}/static/{_edition()}/{name}"


def is_in_console(path: str) -> bool:
    return f"{path}/".startswith(f"{PREFIX}/")


def local_or_home(address: str | None) -> str:
    """Give the address if it is one of the console's, and else that of the overview."""
    is_ours = address and address.startswith(f"{PREFIX}/") and address.isprintable()
    return address if address and is_ours else url()


@cache
def _edition() -> str:
    """Hash all static files, so that browsers may keep what has this in its address for good."""
    digest = hashlib.sha256()
    for path in sorted(STATIC_FOLDER.rglob("*.*")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]
