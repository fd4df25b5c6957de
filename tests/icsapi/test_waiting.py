"""A client that waits does not keep asking, and is woken by what nobody announces."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from icsapi import client
from icsapi.kafka import KafkaTransport


@pytest.mark.slow
@pytest.mark.parametrize("news", ["lease", "acknowledgement", "command"])
def test_a_waiting_client_is_woken(server, erp, crm, monkeypatch, news):
    monkeypatch.setattr(client, "_LONGEST_POLL_SECONDS", 300)
    for number in "12":
        erp.client.result(erp.client.publish([{"n": number}], to=crm.name))
    first, calls, ask = crm.client.receive(20, lease=600), [], KafkaTransport._ask

    def counted(transport, name, *more):
        calls.append(name)
        return ask(transport, name, *more)

    monkeypatch.setattr(KafkaTransport, "_ask", counted)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(crm.client.receive, 40)
        time.sleep(0.5)
        if news == "lease":
            first.extend(3)
        elif news == "acknowledgement":
            first.ack()
        else:
            server.command("request", crm.name, "--as", erp.name)
        item = waiting.result(20)
    assert (item.id == first.id) == (news == "lease")
    assert calls.count("batch") <= 4  # the two results may be announced late
