"""One server and one browser for all tests of the console. Each test gets an organization."""

import json
import subprocess
import tarfile
from contextlib import ExitStack
from functools import cache

import httpx
import lxml.html
import pytest

from tests.support.browser import chromium
from tests.support.programs import ROOT, lacking, program
from tests.support.server import PASSWORD, Server, unique

MARKUP = '<img src=x onerror="alert(1)">\'&amp;'
"""A text that must stay text. `Reply.text` shows it whole if it does."""

_AXE = "axe-core@4.14.1"
# Chromium reports every reply with such a status, but these are refusals that a page shows.
_REFUSALS = tuple(f"the server responded with a status of {status}" for status in (401, 409, 422))


class Reply:
    def __init__(self, response):
        self.response, self.status, self.url = response, response.status_code, response.url
        is_page = response.headers.get("content-type", "").startswith("text/html")
        self.html = lxml.html.fromstring(response.text if is_page else "<html/>")

    @property
    def text(self):
        return " ".join(self.html.text_content().split())

    @property
    def message(self):
        """The notice, the form's refusal, or the error page's cause."""
        return " ".join(self.texts("//*[@id='messages']/* | //*[@id='error']"))

    def texts(self, xpath):
        return [" ".join(each.text_content().split()) for each in self.html.xpath(xpath)]

    def field(self, name):
        return self.html.xpath("//*[@name=$name]", name=name)[0].value


class Visitor:
    """A person at the console, over plain HTTP. Paths are those below `/console`."""

    def __init__(self, url):
        self.http = httpx.Client(
            base_url=f"{url}/console", follow_redirects=True, verify=False, timeout=60
        )
        self.name = self.token = None

    def sign_in(self, name, password=PASSWORD):
        self.get("/sign-in")
        self.name = name
        return self.post("/sign-in", {"name": name, "password": password})

    def get(self, path, **query):
        return self._reply(self.http.get(path.removeprefix("/console"), params=query or None))

    def post(self, path, fields=None, **options):
        form = {"form_token": self.token, **(fields or {})}
        return self._reply(self.http.post(path.removeprefix("/console"), data=form, **options))

    def _reply(self, response):
        reply = Reply(response)
        self.token = next(iter(reply.html.xpath("//meta[@name='form-token']/@content")), self.token)
        return reply


class Console:
    """One organization. Give `*console.own` to the commands that make something."""

    def __init__(self, server, opened, organization=None):
        self.server, self._opened = server, opened
        self.organization = organization or unique("org")
        self.own = ("--organization", self.organization)

    def other_organization(self):
        return Console(self.server, self._opened)

    def app(self, *options, name=None):
        return self.server.app(*self.own, *options, name=name)

    def visitor(self):
        visitor = Visitor(self.server.url)
        self._opened.callback(visitor.http.close)
        return visitor

    def add_person(self, role):
        return self.server.add_person(role, *self.own)

    def person(self, role="steward"):
        """Signed in."""
        visitor = self.visitor()
        assert visitor.sign_in(self.add_person(role)).status == 200
        return visitor

    def tab(self, browser, visitor=None, *, width=1280, scheme="light"):
        """Playwright's page, signed in as the visitor. Any error in its console fails the test."""
        context = browser.new_context(
            base_url=self.server.url, viewport={"width": width, "height": 800}, color_scheme=scheme
        )
        for cookie in visitor.http.cookies.jar if visitor else ():
            place = {"domain": "127.0.0.1", "path": cookie.path}
            context.add_cookies([{"name": cookie.name, "value": cookie.value, **place}])
        page, errors = context.new_page(), []

        def note(message):
            if message.type == "error" and not any(each in message.text for each in _REFUSALS):
                errors.append(message.text)

        def note_foreign(request):
            if not request.url.startswith((self.server.url, "data:", "blob:")):
                errors.append(f"loads {request.url}")

        def answer(dialog):
            if dialog.type == "confirm":
                dialog.accept()
            else:
                errors.append(f"a script ran: {dialog.message}")
                dialog.dismiss()

        def close():
            context.close()
            assert errors == [], errors

        page.on("console", note)
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("request", note_foreign)
        page.on("dialog", answer)
        self._opened.callback(close)
        return page


def assert_usable(page):
    """axe-core finds nothing serious, and the page is no wider than its window."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(_axe_source())
    found = page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
    serious = {
        each["id"]: [node["html"] for node in each["nodes"][:3]]
        for each in found
        if each["impact"] in ("serious", "critical")
    }
    assert not serious, f"{page.url}: {json.dumps(serious, indent=1)}"
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url


@cache
def _axe_source():
    folder = ROOT / "build" / "npm"
    package = folder / f"{_AXE.replace('@', '-')}.tgz"
    if not package.exists():
        folder.mkdir(parents=True, exist_ok=True)
        fetch = [program("npm"), "pack", "--silent", _AXE]
        if subprocess.run(fetch, cwd=folder, capture_output=True).returncode:
            lacking("npm cannot fetch axe-core")
    with tarfile.open(package) as files:
        return files.extractfile("package/axe.min.js").read().decode()


@pytest.fixture(scope="session")
def console_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("console")) as server:
        yield server


@pytest.fixture
def console(console_server):
    with ExitStack() as opened:
        yield Console(console_server, opened)


@pytest.fixture(scope="module")
def browser():
    """Not for the session: Playwright's event loop would be in the way of later tests."""
    with chromium() as running:
        yield running
