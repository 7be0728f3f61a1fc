"""A Kafka with TLS, SASL and ACLs, which creates no topic for the service."""

from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from harness import wait_until
from harness.kafka import TIMEOUT_S, KafkaClient
from harness.pki import Authority
from harness.proxy import Proxy
from stack.kafka import Kafka

USER = "service"
PASSWORD = "s3cret;first=pass word"
NEXT_PASSWORD = "s3cret-next"
LISTENERS = {"TLS": "SSL", "TLSNEXT": "SSL", "SASL": "SASL_SSL", "SASLNEXT": "SASL_SSL"}
MODULES = "org.apache.kafka.common.security"


def _sasl_properties(listener, password):
    logins = {
        "plain": f'plain.PlainLoginModule required user_{USER}="{password}"',
        "scram-sha-256": "scram.ScramLoginModule required",
        "scram-sha-512": "scram.ScramLoginModule required",
        # Kafka's default validator takes unsigned tokens, and checks their subject and expiry.
        "oauthbearer": 'oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker"',
    }
    return {
        f"listener.name.{listener}.{mechanism}.sasl.jaas.config": f"{MODULES}.{login};"
        for mechanism, login in logins.items()
    }


def _tls_properties(listener, clients):
    return {
        f"listener.name.{listener}.ssl.client.auth": "required",
        f"listener.name.{listener}.ssl.truststore.type": "PEM",
        f"listener.name.{listener}.ssl.truststore.location": clients.certificate,
    }


class SecuredKafka:
    """The service reaches every listener through one `gate`; `admin` is the superuser's plain client.

    A NEXT listener takes only the next password or the next authority's certificates, so leading the gate
    there ends the old credentials as a rotation does.
    """

    def __init__(self, folder):
        self.authority = Authority(folder / "authority")
        self.next_authority = Authority(folder / "next-authority")
        self._cluster = Kafka(folder / "kafka", listeners=LISTENERS)
        self._ports = self._cluster.nodes[0].ports
        self.gate = Proxy(self._ports["SASL"])
        self.brokers = f"127.0.0.1:{self.gate.port}"
        self.admin = KafkaClient(self._cluster.brokers)
        self._keystore = folder / "broker.pem"
        self._keystore.write_text("".join(path.read_text() for path in self.authority.issue("broker")))

    def start(self):
        advertised = self._ports | dict.fromkeys(LISTENERS, self.gate.port)
        properties = {
            "advertised.listeners": ",".join(f"{n}://127.0.0.1:{port}" for n, port in advertised.items()),
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
            "auto.create.topics.enable": "false",
            "num.partitions": 2,
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": self._keystore,
            "ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
            "connections.max.reauth.ms": 3600000,
            **_sasl_properties("sasl", PASSWORD),
            **_sasl_properties("saslnext", NEXT_PASSWORD),
            **_tls_properties("tls", self.authority),
            **_tls_properties("tlsnext", self.next_authority),
        }
        self._cluster.init(properties).start()
        return self

    def destroy(self):
        self.gate.refuse()
        self._cluster.destroy()

    def lead_to(self, listener):
        self.gate.retarget(self._ports[listener])
        self.gate.cut()

    def set_scram_password(self, mechanism, password):
        info = ScramCredentialInfo(ScramMechanism[mechanism.replace("-", "_")], 4096)
        change = UserScramCredentialUpsertion(USER, info, password.encode())
        self.admin.admin.alter_user_scram_credentials([change])[USER].result(TIMEOUT_S)

    def _has(self, rule):
        return bool(self.admin.admin.describe_acls(AclBindingFilter(*rule)).result(TIMEOUT_S))

    @staticmethod
    def _rules(operations, kind, name):
        pattern = ResourcePatternType.PREFIXED if name.endswith("*") else ResourcePatternType.LITERAL
        resource = ResourceType[kind], name.rstrip("*"), pattern, f"User:{USER}", "*"
        return [(*resource, AclOperation[each], AclPermissionType.ALLOW) for each in operations.split()]

    def allow(self, operations, name, kind="TOPIC"):
        """`operations` are separated by spaces, and a name that ends with `*` is a prefix."""
        rules = self._rules(operations, kind, name)
        for created in self.admin.admin.create_acls([AclBinding(*rule) for rule in rules]).values():
            created.result(TIMEOUT_S)
        wait_until(lambda: all(map(self._has, rules)), what="the ACLs")

    def revoke(self, operation, name, kind="TOPIC"):
        [rule] = self._rules(operation, kind, name)
        for deleted in self.admin.admin.delete_acls([AclBindingFilter(*rule)]).values():
            assert deleted.result(TIMEOUT_S)
        wait_until(lambda: not self._has(rule), what="the ACL to go")

    def provide(self, topic, operations, partitions=2, config=None):
        """Creates a topic, and allows the service these operations on it."""
        self.admin.create_topic(topic, partitions, config)
        if operations:
            self.allow(operations, topic)
        return topic
