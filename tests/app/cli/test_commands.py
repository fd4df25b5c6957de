"""`fcd publish`, `request` and `receive`, on the server's machine and from afar."""

import pytest

from tests.support.programs import free_port

DATA = "Firma;Land\nReiher;Deutschland\n;Frankreich\n"


@pytest.fixture(params=["local", "remote"])
def as_app(request, fcd, server, monkeypatch):
    def run(app, *arguments):
        if request.param == "local":
            monkeypatch.setenv("FCD_HOME", str(server.home))
            return fcd(*arguments, "--as", app.name)
        monkeypatch.setenv("FCD_URL", server.url)
        monkeypatch.setenv("FCD_TOKEN", app.token)
        return fcd(*arguments)

    return run


@pytest.mark.slow
def test_a_file_goes_in_and_files_come_out(fcd, as_app, erp, crm):
    rules = fcd.write("r.yaml", "rules: [{term: Firma, required: true}]")
    sent = as_app(erp, "publish", fcd.write("in.csv", DATA), "--to", crm.name, "--rules", rules)
    assert sent.status == 0
    looked = as_app(crm, "receive")
    assert "1 of 2 records passed" in looked.stdout
    taken = as_app(crm, "receive", "--out", "out", "--json")
    assert (taken.status, taken.json["id"]) == (1, sent.stdout.strip())
    assert (taken.column("country"), taken.quarantined) == (["DE", "FR"], [2])
    assert as_app(crm, "receive", "--timeout", 0).status == 4
    assert "earlier result" in as_app(crm, "receive", "--out", "out").stderr


def test_a_request_is_answered_with_a_file(fcd, as_app, erp, crm):
    request_id = as_app(
        crm, "request", erp.name, "--terms", "name,country", "--min-completeness", 60
    ).stdout.strip()
    assert "asks for Firma" in as_app(erp, "receive").stdout
    own = as_app(erp, "publish", fcd.write("in.csv", DATA), "--answer", request_id, "--out", "out")
    assert (own.status, own.column("Land")) == (1, ["Deutschland", "Frankreich"])
    assert as_app(crm, "receive", "--json").json["request_id"] == request_id


def test_a_request_is_declined(as_app, erp, crm):
    as_app(erp, "decline", as_app(crm, "request", erp.name).stdout.strip(), "closed today")
    told = as_app(crm, "receive")
    assert (told.status, "closed today" in told.stderr) == (2, True)


def test_a_result_that_cannot_be_written_stays_in_the_inbox(fcd, as_app, erp, crm):
    as_app(erp, "publish", fcd.write("in.csv", DATA), "--to", crm.name, "--wait", 10)
    assert as_app(crm, "receive", "--out", "in.csv/out").status == 2
    assert as_app(crm, "receive", "--out", "out", "--format", "xml").status == 0


def test_refusals_exit_2(fcd, as_app, erp):
    done = as_app(erp, "publish", fcd.write("in.csv", DATA), "--to", "nobody")
    assert (done.status, done.stdout, "no application 'nobody'" in done.stderr) == (2, "", True)


def test_an_unreachable_server_is_named_with_the_way_to_try_again(fcd, monkeypatch):
    monkeypatch.setattr("icsapi.http._FIRST_PAUSE", 100)
    monkeypatch.setenv("FCD_URL", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("FCD_TOKEN", "t")
    done = fcd("publish", fcd.write("in.csv", DATA), "--to", "crm")
    assert (done.status, "does not answer" in done.stderr, "--id" in done.stderr) == (2, True, True)
