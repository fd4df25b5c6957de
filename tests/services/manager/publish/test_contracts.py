"""A data contract, wherever the server takes rules."""

import pytest
import yaml

from tests.support.server import unique

CONTRACT = """
apiVersion: v3.1.0
kind: DataContract
schema:
  - name: other
  - name: units
    properties:
      - name: unit
        quality:
          - {metric: invalidValues, arguments: {validValues: [KG]}, mustBe: 0}
          - {id: weighed, type: text, description: It was weighed.}
"""
RECORDS = [{"unit": "KG"}, {"unit": "X"}]


def outcome(result):
    return result.report["quarantined"], [rule["id"] for rule in result.report["not_run"]]


@pytest.mark.slow
def test_a_feeds_contract_tells_the_receiver_what_was_not_run(server):
    sender, receiver = server.app(), server.app()
    file = server.write(".yaml", CONTRACT)
    server.feed(sender, receiver, None, "--rules", f"{file}#units")
    sender.client.publish(RECORDS, to=receiver.name)
    result = receiver.client.receive(timeout=30)
    assert outcome(result) == (1, ["weighed"])
    assert "'weighed' is not run" in result.report["warnings"][0]


def test_the_client_takes_a_path_a_dict_and_a_name_registered_over_http(server):
    sender, receiver, name = server.app("--steward"), server.app(), unique("contract")
    route = f"/rule-sets/{name}/versions"
    assert "?object=" in sender.http.post(route, content=CONTRACT).text
    assert sender.http.post(route, content=CONTRACT, params={"object": "units"}).is_success
    alone = yaml.safe_load(CONTRACT)
    del alone["schema"][0]
    for rules in (f"{server.write('.yaml', CONTRACT)}#units", alone, name):
        sent = sender.client.publish(RECORDS, to=receiver.name, rules=rules)
        assert outcome(sender.client.result(sent, timeout=30)) == (1, ["weighed"])
