import httpx
import pytest

from icsapi import Client, Error


@pytest.fixture
def _own_clients():
    """These tests need no server."""


def test_a_network_error_without_a_text_is_named_by_its_kind(monkeypatch):
    def time_out(*_arguments):
        raise httpx.ReadTimeout("")

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", time_out)
    with (
        Client("http://127.0.0.1:8000", "token", retry_seconds=0) as client,
        pytest.raises(Error, match=r"does not answer: ReadTimeout$"),
    ):
        client.receive(0)


@pytest.mark.parametrize(
    ("status", "says"), [(200, "does not answer as FCD does"), (502, "answers 502")]
)
def test_another_servers_page_is_not_taken_for_an_answer(monkeypatch, status, says):
    monkeypatch.setattr(
        httpx.HTTPTransport, "handle_request", lambda *_: httpx.Response(status, html="<p>Hello")
    )
    with (
        Client("http://fcd.invalid", "token", retry_seconds=0) as client,
        pytest.raises(Error, match=says),
    ):
        client.receive(0)


@pytest.mark.parametrize(
    ("url", "token", "says"),
    [("http://fcd.invalid", None, "needs its application's token"), ("http://a:b", "t", "no URL")],
)
def test_a_client_that_could_never_call_is_refused(url, token, says):
    with pytest.raises(Error, match=says):
        Client(url, token)
