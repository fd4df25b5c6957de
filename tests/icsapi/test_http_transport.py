import httpx
import pytest

from icsapi import Client, Error


def test_a_network_error_without_a_text_is_named_by_its_kind(monkeypatch):
    def time_out(*_arguments):
        raise httpx.ReadTimeout("")

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", time_out)
    with (
        Client("http://127.0.0.1:8000", "token", retry_seconds=0) as client,
        pytest.raises(Error, match=r"does not answer: ReadTimeout$"),
    ):
        client.receive(0)
