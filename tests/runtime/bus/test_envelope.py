import pytest

from fcd.errors import FcdError
from fcd_runtime.bus.envelope import Envelope


def test_an_id_that_could_name_another_folder_is_refused(wall):
    wall.add_feed({"rules": []})
    message_id = wall.accept([{"a": 1}]).id
    text = wall.waiting[0].to_json().decode()
    assert Envelope.from_json(text).messages[0].id == message_id
    with pytest.raises(FcdError, match="none of FCD's"):
        Envelope.from_json(text.replace(message_id, "../plans"))
