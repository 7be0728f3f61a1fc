"""A service on the secured Kafka, with the least rights that docs/security.md lists."""

import json

from harness import wait_until
from harness.pki import replace
from harness.web import serve
from system.security.broker import PASSWORD, USER
from system.security.provider import CLIENT_ID, CLIENT_SECRET


class Service:
    def __init__(self, lab, kafka):
        self.lab = lab
        self.kafka = kafka
        self.topic = kafka.provide(lab.source, "WRITE")
        self.cursor = kafka.provide(f"{lab.source}-cursor", "READ WRITE", 1, {"cleanup.policy": "compact"})
        kafka.allow("WRITE", f"{lab.source}-writer", "TRANSACTIONAL_ID")
        self.handled = []
        self._subscriptions = {}

    def file(self, name, content):
        return replace(self.lab.folder / name, content)

    def subscribe(self, status=200):
        """Has later sidecars deliver the topic's events, whose ids go to `handled`."""
        self.kafka.allow("READ", self.topic)
        self.kafka.allow("READ", f"{self.lab.source}.audit", "GROUP")
        url = serve(
            self.lab, lambda request, _: self.handled.append(request.headers["ce-id"]) or (status, "")
        )
        self._subscriptions = {"subscriptions": {"audit": {"topics": self.topic, "http": {"url": url}}}}
        return self

    def start(self, listener, properties, **settings):
        self.kafka.lead_to(listener)
        common = {
            "security.protocol": "SSL" if listener.startswith("TLS") else "SASL_SSL",
            "ssl.ca.location": self.kafka.authority.certificate,
        }
        properties = {name: str(value) for name, value in (common | properties).items() if value}
        names = {"relay_cursor_topic": self.cursor, "relay_transactional_id": f"{self.lab.source}-writer"}
        config = {"kafka": {"properties": properties}} | self._subscriptions
        return self.lab.sidecar(kafka=self.kafka, config=config, **(names | settings))

    def with_password(self, password=PASSWORD, mechanism="PLAIN", properties=None, **settings):
        properties = {"sasl.mechanism": mechanism, "sasl.username": USER} | (properties or {})
        return self.start("SASL", properties, kafka_password_file=self.file("password", password), **settings)

    def with_certificate(self, identity, properties=None, **settings):
        files = {
            "ssl.certificate.location": self.file("certificate", identity.certificate),
            "ssl.key.location": self.file("key", identity.key),
        }
        return self.start("TLS", files | (properties or {}), **settings)

    def with_token(self, token, properties=None, **settings):
        return self.start("SASL", properties or {}, kafka_token_file=self.file("token", token), **settings)

    def with_oidc(self, provider, secret=CLIENT_SECRET, properties=None, **settings):
        oidc = {
            "kafka_oidc_token_url": provider.url,
            "kafka_oidc_client_id": CLIENT_ID,
            "kafka_oidc_client_secret_file": self.file("client-secret", secret),
            "kafka_oidc_ca_file": self.kafka.authority.certificate,
        }
        return self.start("SASL", properties or {}, **(oidc | settings))

    def await_published(self, id, topic=None):
        return self.kafka.admin.wait_for(topic or self.topic, lambda found: id in [r.id for r in found])

    def prove_delivery(self):
        """Emits an event, and waits until it is published and, with a subscription, handled."""
        id = self.lab.db.emit(self.topic)
        self.await_published(id)
        if self._subscriptions:
            wait_until(lambda: id in self.handled, what="the subscription to deliver")
        return id


def status_text(sidecar):
    """All that status shows, by every way of asking."""
    as_json = json.loads(sidecar.cli("status", "--json", check=False).stdout)
    pages = [sidecar.get(path).text for path in ("/statusz", "/metrics")]
    return "\n".join(
        [json.dumps(as_json, ensure_ascii=False), sidecar.cli("status", check=False).log, *pages]
    )


def await_status(sidecar, text):
    wait_until(
        lambda: text in sidecar.cli("status", check=False).stdout,
        what=f"status to show {text!r}",
        interval=0.2,
    )
