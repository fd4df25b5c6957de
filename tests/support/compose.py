"""The services of docker-compose.yml as processes of this machine."""

import yaml

from tests.support.programs import ROOT

COMPOSE = yaml.safe_load((ROOT / "docker-compose.yml").read_text())


def arguments_of(service):
    """Its command, on loopback, and without the port."""
    *arguments, option, _port = COMPOSE["services"][service]["command"]
    assert option == "--port"
    return ["127.0.0.1" if argument == "0.0.0.0" else argument for argument in arguments]


def settings_of(service, values):
    """Exactly the settings that Compose gives it, with the values for this machine."""
    variables = COMPOSE["services"][service]["environment"].keys() - {"FCD_HOME"}
    names = [each.removeprefix("FCD_").lower() for each in variables if each.startswith("FCD_")]
    return {name: values[name] for name in names}
