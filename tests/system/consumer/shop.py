"""A consumer's database and topic, and the scripted consumer that runs on them."""

from psycopg.rows import namedtuple_row

from harness import program, wait_until

EFFECTS = """
create table effect (
  seq bigint generated always as identity, consumer text, event_id text, key bytea, payload bytea, attempt int,
  idempotency_key text, traceparent text, presence text, txid xid8 default pg_current_xact_id())"""

HANDLE = """
create or replace function handle(key bytea, payload bytea, consumer text, id text, attempt int,
                                  idempotency_key text, traceparent text, presence text) returns text
language plpgsql as $$
begin
  insert into effect (consumer, event_id, key, payload, attempt, idempotency_key, traceparent, presence)
  values (consumer, id, key, payload, attempt, idempotency_key, traceparent, presence);
  {before}
  return {order};
end $$"""

QUICK_GROUP = {"session.timeout.ms": 2000, "heartbeat.interval.ms": 100, "fetch.wait.max.ms": 50}


def record(id, key=None, value=b"{}", partition=None, **headers):
    """Arguments for `KafkaClient.produce`. The key defaults to the id's first letter: K1 and K2 share one."""
    fields = {"key": key or id[0], "value": value, "headers": {"ce_id": id, "ce_type": "test", **headers}}
    return fields if partition is None else fields | {"partition": partition}


class Shop:
    def __init__(self, lab, db=None, partitions=1, kafka=None):
        self.lab = lab
        self.db = db or lab.db
        self.kafka = kafka or lab.kafka
        self.name = self.topic = lab.source
        if partitions:
            self.kafka.create_topic(self.topic, partitions)
        self.db.execute(EFFECTS)
        self.script("null")
        self.consumers = []

    def script(self, order, before=""):
        """`order` is an SQL expression; scripted_consumer.c lists what it may give."""
        self.db.execute(HANDLE.format(order=order, before=before))

    def start(self, url=None, properties=None, **options):
        options = {"name": self.name, "topics": self.topic, "backoff_ms": 20, "max_backoff_ms": 200} | options
        words = [f"{k}={int(v) if isinstance(v, bool) else v}" for k, v in options.items()]
        words += [f"{k}={v}" for k, v in (QUICK_GROUP | (properties or {})).items()]
        environment = {
            "AFTERCOMMIT_DATABASE_URL": url or self.db.url,
            "AFTERCOMMIT_KAFKA_BROKERS": self.kafka.brokers,
        }
        self.consumers.append(self.lab.spawn([program("scripted-consumer"), *words], environment))
        return self.consumers[-1]

    def send(self, *records):
        """Takes ids, or what `record` gives."""
        self.kafka.produce(self.topic, [record(r) if isinstance(r, str) else r for r in records])

    def select(self, query, parameters=None):
        with self.db.connect(row_factory=namedtuple_row) as connection:
            if "aftercommit." in query:
                installed = "select to_regclass('aftercommit.inbox_status') as found"
                wait_until(lambda: connection.execute(installed).fetchone().found, what="the inbox schema")
            return connection.execute(query, parameters).fetchall()

    def effects(self):
        return self.select("select * from effect order by seq")

    def handled(self):
        return [id for (id,) in self.select("select event_id from effect order by seq")]

    def wait_handled(self, count):
        """The ids of the effects in order, once there are that many."""
        wait_until(lambda: self.db.value("select count(*) from effect") >= count, what=f"{count} effects")
        return self.handled()

    def calls(self, id):
        """The attempt's number for each time that a handler was called with the event."""
        lines = [line.split() for consumer in self.consumers for line in consumer.stdout.splitlines()]
        return [int(words[2]) for words in lines if words[:2] == ["call", id]]

    def wait_called(self, id, times=1):
        wait_until(lambda: len(self.calls(id)) >= times, what=f"{times} calls for {id}")

    def parked(self):
        rows = self.select("select * from aftercommit.inbox_parked_events order by id")
        return {row.event_id: row for row in rows}

    def wait_parked(self, **states):
        """The parked events by id, once each named one is in the given state."""

        def reached():
            parked = self.parked()
            return all(id in parked and parked[id].state == state for id, state in states.items()) and parked

        return wait_until(reached, what=f"parked events {states}")

    def status(self):
        rows = self.select("select * from aftercommit.inbox_status where subscription = %s", [self.name])
        return rows[0] if rows else None

    def wait_status(self, **wanted):
        def reached():
            status = self.status()
            return status and all(getattr(status, name) == value for name, value in wanted.items()) and status

        try:
            return wait_until(reached, what=f"the status {wanted}")
        except Exception as failure:
            failure.add_note(str(self.status()))
            raise

    def wait_owners(self, count):
        """Waits until that many consumers have partitions."""
        query = "select count(distinct consumer) as owners from aftercommit.inbox_partitions"
        wait_until(lambda: self.select(query)[0].owners == count, what=f"{count} owners")

    def operate(self, function, *arguments):
        marks = ", ".join(["%s"] * len(arguments))
        return [
            value for (value,) in self.db.rows(f"select aftercommit.inbox_{function}({marks})", arguments)
        ]
