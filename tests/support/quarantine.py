"""A feed with open cases in the console's server, and the forms of its quarantine page."""

from urllib.parse import urlencode

RULES = {
    "key": ["id"],
    "sensitive": ["iban"],
    "rules": [
        {"term": "name", "required": True},
        {"term": "country", "source": "iso3166-1"},
        {"term": "iban", "format": "iban"},
    ],
}
IBAN, WRONG_IBAN = "DE89370400440532013000", "DE89370400440532013001"


def supplier(key, **wrong):
    return {"id": key, "name": f"Firm {key}", "country": "DE", "iban": IBAN, **wrong}


class Quarantine:
    """The records are published, and the receiver has acknowledged them."""

    def __init__(self, console, records, *options, rules=RULES, receivers=None):
        self.server = console.server
        self.sender, self.receiver = console.app(), (receivers or console).app()
        self.feed = self.server.feed(self.sender, self.receiver, rules, *options)
        self.message_id = self.publish(records)

    def publish(self, records):
        message_id = self.sender.client.publish(records, to=self.receiver.name)
        self.receiver.client.receive(30).ack()
        return message_id

    def address(self, **query):
        return f"/console/quarantine?{urlencode({'feed': self.feed, **query})}"

    def released(self):
        """The records of the next message that the receiver gets, by key."""
        result = self.receiver.client.receive(30)
        result.ack()
        return {row["id"]: row for row in result.passed.to_dicts()}

    def open_keys(self):
        return [case["key"] for case in self.server.listed("case", "list", "--feed", self.feed)]


def cases_form(reply):
    """What a browser would send for the page's cases as they stand."""
    fields = {"seen": reply.html.xpath("//*[@name='seen']/@value")}
    for cell in reply.html.xpath("//*[starts-with(@name, 'cell-')]"):
        fields[cell.name] = cell.value.removeprefix("\n").replace("\n", "\r\n")
    return fields


def cell_of(reply, term, key):
    """The name of that field."""
    return reply.html.xpath("//label[. = $label]/@for", label=f"{term} of {key}")[0]


def handles_of(reply, *keys):
    found = (reply.html.xpath("//*[@aria-label = $it]/@value", it=f"Choose {key}") for key in keys)
    return [handle for each in found for handle in each]


def outcome_of(reply):
    return " ".join(reply.texts("//*[@id='outcome']"))
