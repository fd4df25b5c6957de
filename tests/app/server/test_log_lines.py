import json
import logging

import pytest

from fcd_app.server.logs import _JsonFormatter


@pytest.mark.parametrize(("level", "is_quoted"), [("INFO", False), ("DEBUG", True)])
def test_a_faults_traceback_quotes_a_value_only_when_debugging(caplog, level, is_quoted):
    caplog.set_level(level, "fcd")
    value = "DE89370400440532013000"
    try:
        try:
            int(value)
        except ValueError as error:
            raise KeyError(value) from error
    except KeyError:
        logging.getLogger("fcd.bus").exception("failed")
    trace = json.loads(_JsonFormatter().format(caplog.records[0]))["exception"]
    assert trace.index("int(value)") < trace.index("ValueError") < trace.rindex("KeyError")
    assert (value in trace) is is_quoted
