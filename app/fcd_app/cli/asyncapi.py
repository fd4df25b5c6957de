"""`fcd asyncapi`."""

from fcd_app.asyncapi import asyncapi_document
from fcd_app.cli.terminal import print_json
from fcd_app.installation import cluster_of
from fcd_app.settings import load_settings
from fcd_runtime.bus.kafka.cluster import Cluster


def asyncapi() -> None:
    """Print the AsyncAPI document of the mesh's topics, headers and messages."""
    settings = load_settings()
    cluster = cluster_of(settings) or Cluster("localhost:9092", settings.kafka_prefix)
    print_json(asyncapi_document(cluster))
