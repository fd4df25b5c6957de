"""librdkafka aborts the process if a client is destroyed in one of its own threads."""

import gc
import socket
import threading

from confluent_kafka import TopicCollection

from fcd_runtime.bus.kafka.cluster import Cluster


def test_a_cluster_may_be_collected_in_its_admin_clients_thread():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        held, collected = [Cluster(address)], threading.Event()

        def ask(seconds):
            topics = TopicCollection(["t"])
            return held[0].admin().describe_topics(topics, request_timeout=seconds)["t"]

        def collect(_question):
            held.clear()
            gc.collect()
            collected.set()

        ask(60)
        silent.settimeout(10)
        line, _ = silent.accept()
        ask(0.1).add_done_callback(collect)
        assert collected.wait(10)
        Cluster(address).admin()
        line.settimeout(3)
        with line, line.makefile("rb") as sent:
            sent.read()  # it ends only if the first client has hung up
