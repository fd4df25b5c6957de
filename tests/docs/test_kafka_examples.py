"""The pages that need a broker. It stands in for that of `make servers`."""

from tests.docs.reader import faults_of, follow
from tests.support.programs import ROOT, program
from tests.support.server import unique


def test_the_mesh_page_can_be_followed(broker, tmp_path, programs):
    servers = f"FCD_KAFKA={broker.address} FCD_KAFKA_PARTITIONS=1 FCD_KAFKA_PREFIX={unique('docs')}"
    faults = faults_of(follow(ROOT / "docs" / "mesh.md", tmp_path, programs, servers))
    assert not faults, "\n".join(faults)


def test_the_front_door_page_can_be_followed(broker, tmp_path, programs):
    program("kcat")
    servers = f"FCD_KAFKA={broker.address} FCD_KAFKA_PARTITIONS=1"
    faults = faults_of(follow(ROOT / "docs" / "front-door.md", tmp_path, programs, servers))
    assert not faults, "\n".join(faults)
