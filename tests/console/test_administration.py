"""Applications, their tokens, and people."""

import httpx
import pytest

from tests.support.console import MARKUP, PASSWORD
from tests.support.server import unique


def status_with(console, token):
    headers = {"authorization": f"Bearer {token}"}
    return httpx.get(f"{console.server.url}/v1/inbox", headers=headers, verify=False).status_code


@pytest.mark.slow
def test_a_token_is_shown_once_then_replaced_and_revoked(console):
    steward, name = console.person(), unique("app")
    (first,) = steward.post("/applications/_new", {"name": name}).texts("//*[@id='token']")
    assert status_with(console, first) == 200
    assert first not in steward.get(f"/applications/{name}").response.text

    (second,) = steward.post(f"/applications/{name}/token", {"grace": "1h"}).texts("//pre")
    assert [status_with(console, each) for each in (first, second)] == [200, 200]
    (third,) = steward.post(f"/applications/{name}/token", {"grace": ""}).texts("//pre")
    assert [status_with(console, each) for each in (first, second, third)] == [401, 401, 200]

    assert "It has no token" in steward.post(f"/applications/{name}/revocation").text
    assert status_with(console, third) == 401


@pytest.mark.slow
def test_an_applications_settings_are_saved_or_kept_in_the_form(console):
    steward, name = console.person(), console.app().name
    refused = steward.post(f"/applications/{name}", {"language": MARKUP, "is_steward": "on"})
    assert (refused.status, refused.field("language")) == (422, MARKUP)
    steward.post(f"/applications/{name}", {"language": "pt-BR", "is_steward": "on"})
    form = steward.get(f"/applications/{name}")
    shown = [form.field(each) for each in ("language", "is_steward", "uses_kafka")]
    assert shown == ["pt-br", "on", None]


@pytest.mark.slow
def test_an_admin_adds_a_person_whose_role_and_leaving_hold_at_once(console):
    admin, name = console.person("admin"), unique("Zoë <b>&?#")
    form = {"name": name, "role": "viewer", "password": PASSWORD, "again": PASSWORD}
    assert admin.post("/people/_new", form | {"password": "short"}).field("name") == name
    listed = admin.post("/people/_new", form)
    (address,) = listed.html.xpath("//a[text()=$name]/@href", name=name)
    newcomer = console.visitor()
    newcomer.sign_in(name)
    assert newcomer.get("/check").status == 403

    admin.post(address, {"role": "steward", "is_active": "on"})
    assert [newcomer.get(path).status for path in ("/check", "/people")] == [200, 403]
    admin.post(address, {"role": "steward"})
    assert newcomer.get("/check").url.path == "/console/sign-in"


def test_an_admin_cannot_lock_himself_out(console):
    admin = console.person("admin")
    assert admin.post(f"/people/{admin.name}/settings", {"role": "viewer"}).status == 409
    assert admin.get("/people").status == 200
