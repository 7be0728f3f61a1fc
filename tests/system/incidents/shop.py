"""The services of docs/incidents.md. They stay the same between the failure and the fix."""

import yaml

from harness import wait_until
from harness.manual import block
from system.inbox.clients import Endpoint

PLACE_ORDER = block("incidents.md", """'order.created', '{"total": 9.90}'""")


def column(db, query):
    return [value for (value,) in db.rows(query)]


def send(desk, topic, key, type="order.created"):
    """Straight to Kafka, as a service without an outbox does."""
    desk.lab.kafka.produce(
        desk.topic(topic), [{"key": str(key), "value": "{}", "headers": {"ce_type": type}}]
    )


def published(desk, topic):
    """The key and type of everything that has been sent or committed."""
    records = desk.lab.published(desk.topic(topic))
    return [(int(record.key), record.headers["ce_type"]) for record in records]


def serve(desk, handle, address="http://127.0.0.1:8080"):
    """Stands in for the service at that address."""
    endpoint = Endpoint(desk.lab, handle)
    desk.places[address] = endpoint.url
    return endpoint


def without_check(config):
    """The same subscription, as a consumer that trusts each event."""
    settings = yaml.safe_load(config)
    for subscription in settings["subscriptions"].values():
        del subscription["check"]
    return yaml.safe_dump(settings, default_flow_style=None)


class Shipping:
    """Looks each event's order up with `exists`, and ships it or drops the event."""

    def __init__(self, desk, exists):
        self.shipped, self.dropped = [], []
        self._exists = exists
        self.requests = serve(desk, self._handle).requests

    def _handle(self, request):
        id = int(request.headers["ce-partitionkey"])
        (self.shipped if self._exists(id) else self.dropped).append(id)
        return 204

    def outcome(self, id):
        wait_until(lambda: id in self.shipped + self.dropped, what=f"shipping to get order {id}")
        return "shipped" if id in self.shipped else "dropped"


def has_order(db):
    return lambda id: db.value("select true from orders where id = %s", [id])
