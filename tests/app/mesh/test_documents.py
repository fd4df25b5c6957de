"""The Compose file and the AsyncAPI document. The fault test runs Compose's commands."""

import json
import os
import subprocess
import tarfile

import jsonschema
import pytest
import yaml

from fcd.front_door import KafkaHeader
from fcd_runtime.bus.envelope import SERVICES
from tests.runtime.bus.test_bus import envelope
from tests.support.programs import ROOT, lacking, program


def compose_config(**variables):
    command = [program("docker-compose"), "--env-file", os.devnull, "--profile", "spark", "config"]
    variables["PATH"] = os.environ["PATH"]
    return subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)


def test_compose_does_not_start_without_a_password():
    refused = compose_config()
    assert (refused.returncode, "choose a password" in refused.stderr) == (1, True)


def test_compose_is_valid_and_every_service_is_watched_and_on_loopback():
    services = yaml.safe_load(compose_config(POSTGRES_PASSWORD="given").stdout)["services"]
    always = {name for name, service in services.items() if "profiles" not in service}
    assert always == {*SERVICES, "kafka", "postgres"}
    assert {"namenode", "datanode", "spark-worker", "measure130-spark"} < services.keys()
    assert all("datanode" in services[name]["depends_on"] for name in SERVICES)
    for service in services.values():
        assert service["healthcheck"]["test"]
        assert service["volumes"]
        assert all("127.0.0.1" in str(port) for port in service.get("ports", ()))


@pytest.fixture
def document(fcd):
    return fcd("asyncapi").json


@pytest.mark.slow
def test_the_asyncapi_document_is_valid(document, tmp_path):
    fetch = [program("npm"), "pack", "--silent", "@asyncapi/specs@6.11.1"]
    if subprocess.run(fetch, cwd=tmp_path, capture_output=True).returncode:
        lacking("npm cannot fetch AsyncAPI's schema")
    with tarfile.open(next(tmp_path.glob("*.tgz"))) as specs:
        schema = json.load(specs.extractfile("package/schemas/3.0.0-without-$id.json"))
    jsonschema.validate(document, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(document | {"operations": {"faulty": {}}}, schema)


def test_it_names_every_header_and_describes_the_envelope(document):
    assert [name for name in KafkaHeader if f'"{name}"' not in json.dumps(document)] == []
    payload = document["channels"]["manager"]["messages"]["envelope"]["payload"]
    schema = payload | {"components": document["components"]}
    jsonschema.validate(json.loads(envelope("m").to_json()), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({}, schema)
