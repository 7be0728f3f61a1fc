"""The servers and sidecars that faults happen to."""

import re
import shutil

from harness.kafka import KafkaClient
from stack.host import free_port

SUBSCRIPTION = "effects"


class World:
    """A primary with a synchronous standby, three Kafka brokers and three sidecars.

    Each sidecar reaches the primary through a proxy of its own, and the brokers through theirs. The writers
    and the checker connect directly.
    """

    def __init__(self, lab, lease_s):
        self.lab = lab
        self.topic = lab.source
        self.primary = lab.postgres()
        self.db = lab.database(self.primary)
        self._ports = (self.primary.port, free_port())
        self._standbys = 0
        self.add_standby()
        hosts = ",".join(f"127.0.0.1:{port}" for port in self._ports)
        self.url = f"postgresql://{self.db.name}@{hosts}/{self.db.name}?target_session_attrs=read-write"

        self.cluster = lab.kafka_cluster(3, proxied=True)
        self.kafka = KafkaClient(self.cluster.address("INTERNAL"), {"log_level": 0})
        self.kafka.create_topic(self.topic)

        self.database_links = [lab.proxy(self.primary.port) for _ in range(3)]
        config = {
            "subscriptions": {SUBSCRIPTION: {"topics": [self.topic]}},
            "relay": {"lease": f"{lease_s * 1000:.0f}ms"},
        }
        self.sidecars = [
            lab.sidecar(kafka=self.cluster, database_url=self.db.url_for(port=link.port), config=config)
            for link in self.database_links
        ]

    def add_standby(self):
        """Returns once the new standby has every commit, so that it is safe to fail over to."""
        self._standbys += 1
        name = f"standby{self._standbys}"
        self.replication_link = self.lab.proxy(self.primary.port)
        self.standby = self.lab.backup(self.primary).follow(self.primary, name, self.replication_link.port)
        [self.standby.port] = set(self._ports) - {self.primary.port}
        # Promoted, it takes no commit for safe until it has a standby of its own.
        self.standby.configure(synchronous_standby_names=f"standby{self._standbys + 1}").start()
        self.primary.await_standby(name, synchronous=True)
        self.primary.sql("create temporary table wait_for_the_standby ()")

    def fail_over(self):
        self.primary.crash()
        shutil.rmtree(self.primary.data)
        self.replication_link.refuse()
        self.primary = self.standby.promote()
        self.db = self.db.on(self.primary)
        for link in self.database_links:
            link.retarget(self.primary.port)
        self.add_standby()

    def leader(self):
        """The index of a sidecar whose log last said that it leads, if there is one."""
        for index, sidecar in enumerate(self.sidecars):
            if re.findall(r"the relay is (\w+)", sidecar.log)[-1:] == ["leading"]:
                return index
        return None
