"""Receivers that keep a table in the way that the manual asks for. The key is the first term."""

from lxml import etree

from tests.support.messages import NAMES


class Receiver:
    """It works with the client. `settle` lets a firewall that is cranked by hand do its work."""

    def __init__(self, client, settle=lambda: None):
        self.client, self._settle, self.rows = client, settle, {}

    def apply(self, result):
        if result.error or result.request_id:
            return
        if result.is_snapshot:
            self.rows.clear()
        terms = [name for name in result.passed.columns if not name.startswith("dq_")]
        self.rows.update(rows_of(result.passed.select(terms)))
        for key in rows_of(result.removed):
            self.rows.pop(key, None)

    def take(self, timeout=0):
        """Apply and acknowledge all that waits, and return the results."""
        self._settle()
        taken = []
        while results := self.client.receive_many(timeout=0 if taken else timeout):
            for result in results:
                self.apply(result)
            self.client.ack(results)
            taken += results
        return taken

    def table(self):
        self.take()
        return dict(self.rows)


class TopicReceiver:
    """It has only a plain Kafka client, and passes over a result that comes again."""

    def __init__(self):
        self.rows, self.sequence = {}, 0

    def apply(self, record):
        if record.type != "FCD.RES" or int(record.headers["fcd-sequence"]) <= self.sequence:
            return
        self.sequence, tree = int(record.headers["fcd-sequence"]), etree.fromstring(record.value)
        if tree.find("m:head", NAMES).get("snapshot") == "true":
            self.rows.clear()
        for data in tree.iterfind("m:data[@verdict='passed']", NAMES):
            key, *values = data.xpath("*/*/@value-ref")
            self.rows[key] = _plain(values)
        for key in tree.xpath("m:removed//@value-ref", namespaces=NAMES):
            self.rows.pop(key, None)


def table_of(crm):
    """Give the receiver's table of the feed `f`. The export must agree."""
    table = crm.table()
    exported = crm.client.export("f").records
    assert (rows_of(exported), exported.height) == (table, len(table))
    return table


def rows_of(frame):
    return {key: _plain(values) for key, *values in frame.iter_rows()}


def _plain(values):
    return values[0] if len(values) == 1 else tuple(values)
