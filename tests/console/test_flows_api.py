"""The routes under `/v1/flows`. They are here to share the console's server."""

from urllib.parse import quote

import pytest

from tests.services.fcd120.flows.networks import COLT


@pytest.fixture
def http(console):
    client = console.app("--steward").http
    files = {path.stem: (path.name, path.read_bytes()) for path in COLT.glob("*.csv")}
    imported = client.post("/flows/import", files=files, params={"reason": "first map"})
    assert imported.json()["flows"]["added"] == 10
    return client


def failed(http):
    return [each["system"] for each in http.get("/flows/validation").json()["failed"]]


def test_questions(http):
    asked = {"system": "Z", "direction": "up", "where": ["product=p2", "product=q"]}
    assert http.get("/flows/trace", params=asked).json()["systems"] == list("SVWY")
    flows = http.get("/flows/trace", params=asked | {"carries": True}).json()["flows"]
    assert [each["carries"][0]["product"] for each in flows] == [["p2"]] * 4
    text = http.get("/flows/trace", params=asked | {"format": "text"}).text
    assert text.startswith("4 systems upstream of Z\n")
    assert "missing,V,c,b,p2" in http.get("/flows/validation", params={"format": "csv"}).text
    whole = {"where": "product=p", "mode": "exact", "limit": 2}
    first = http.get("/flows", params=whole).json()
    second = http.get("/flows", params=whole | {"after": first["next"]}).json()
    assert [each["producer"] for each in first["items"] + second["items"]] == list("VWY")
    assert "X,Y,read,c,b,q" in http.get("/flows/export/flows.csv").text


def test_a_change_shows_at_once_and_is_audited(http):
    assert failed(http) == ["V"]
    flow = {"producer": "S", "consumer": "V", "groups": [{"elements": {"product": ["p2"]}}]}
    http.put("/flows", json=flow).raise_for_status()
    assert failed(http) == []
    http.put("/flows/taxonomies/product/elements/p3", json={"parent": "p"}).raise_for_status()
    assert failed(http) == ["V", "W"]
    http.delete("/flows/taxonomies/product/elements/p3").raise_for_status()
    http.put("/flows/taxonomies/region", json={}).raise_for_status()
    assert failed(http) == []
    http.put("/flows/systems/S", json={"name": "SAP S/4"}).raise_for_status()
    assert http.get(f"/flows/systems/{quote('SAP S/4', '')}").json()["type"] == "external source"
    http.delete("/flows", params={"producer": "SAP S/4", "consumer": "V"}).raise_for_status()
    http.delete("/flows/systems/U", params={"with_flows": True}).raise_for_status()
    assert failed(http) == ["V", "W"]
    actions = {each["action"] for each in http.get("/audit").json()["items"]}
    assert actions >= {"flow.added", "flow.changed", "flow.removed", "element.removed"}
    assert actions >= {"taxonomy.added", "system.changed", "system.removed"}


def test_what_would_break_the_network_is_refused(http):
    http.put("/flows/systems/S", json={"aliases": ["erp"]}).raise_for_status()
    before = http.get("/flows/export/network.ttl").text
    products, ends = "/taxonomies/product/elements", {"producer": "S", "consumer": "Z"}
    for method, path, body, status, cause in [
        ("PUT", f"{products}/p", {"parent": "p1"}, 422, "cycle p < p1 < p"),
        ("PUT", f"{products}/p", {"parent": "c"}, 404, "no element 'c'"),
        ("PUT", f"{products}/p1", {"name": "q"}, 409, "has an element 'q' already"),
        ("PUT", f"{products}/p", {"identifiers": ["a#1"]}, 422, "only to the taxonomy 'concept'"),
        ("PUT", "/taxonomies/concept/elements/c", {"identifiers": ["a#1"]}, 404, "no concept"),
        ("PUT", "/taxonomies/Product", {}, 409, "a taxonomy 'product' already"),
        ("DELETE", f"{products}/q", None, 409, "'q' is used by 2 flows"),
        ("DELETE", "/taxonomies/product", None, 409, "is used by 10 flows"),
        ("DELETE", "/systems/Z", None, 409, "'Z' has 1 flow"),
        ("PUT", "/systems/Z", {"name": "Y"}, 409, "a system 'Y' already"),
        ("PUT", "/systems/Z", {"aliases": ["erp"]}, 409, "belongs to the system 'S'"),
        ("PUT", "/systems/T", {}, 422, "needs a type"),
        ("PUT", "", ends | {"groups": []}, 422, "at least 1"),
        ("PUT", "", ends | {"groups": [{"elements": {"area": ["a"]}}]}, 404, "no taxonomy 'area'"),
        ("PUT", "", ends | {"consumer": "T", "groups": [{}]}, 404, "no system 'T'"),
    ]:
        reply = http.request(method, f"/flows{path}", json=body)
        assert (reply.status_code, cause in reply.json()["detail"]) == (status, True), reply.text
    assert http.get("/flows/export/network.ttl").text == before
