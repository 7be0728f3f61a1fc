"""The operations. Each takes a case, checks what came of it, and returns a sample."""

import time
from functools import partial

from bench.consumers import CHECK, EFFECT, PROGRESS
from harness.build import program
from stack.host import free_port, wait_until

DELAY_MS = 100
PARKED = "select count(*) from aftercommit.inbox_parked"


def write(case, way):
    """The rate is the callers'; the CPU time includes publishing."""
    with case.sidecar() as sidecar:
        call = case.caller(way=way, socket=sidecar.socket, row=1)

        def work():
            seconds = call()
            sidecar.cli("wait")
            return seconds

        sample = case.measure(sidecar.pid, work)
    assert case.db.value("select count(*) from orders") == case.wanted.events
    case.verify_topics()
    return sample


def check(case):
    """Half of the keys have a row, whose one column has the shape's size."""
    shape, socket = case.wanted, case.files / "owner.sock"
    case.db.execute(
        f"""create table noted (id text collate "C", note text);
            insert into noted select 'order-' || n, rpad('order-' || n, {shape.size}, md5(n::text))
            from generate_series(0, {shape.keys - 1}, 2) n;
            alter table noted add primary key (id);
            analyze noted"""
    )
    config = {"entities": {"order": {"table": "noted", "columns": ["note"]}}}
    with case.sidecar(config, owner_socket=socket) as sidecar:
        case.db.emit(case.topics[0])
        token = case.rig.kafka.wait_for(case.topics[0])[0].headers["ce_committoken"]
        call = case.caller(way="check", socket=socket, token=token, size=100, note_size=shape.size)
        return case.measure(sidecar.pid, call)


def _subscriptions(case, **settings):
    names = [f"s{i}" for i in range(case.wanted.subscriptions)]
    return {"subscriptions": {name: {"topics": case.topics, **settings} for name in names}}


def _receive(case, sidecar, **options):
    """Until every subscription has recorded every event."""
    shape = case.wanted
    receivers = [
        case.receiver(socket=sidecar.socket, subscription=f"s{i}", **options)
        for i in range(shape.subscriptions)
    ]
    seconds = max(finish() for finish in receivers)
    handled = "select count(*) from aftercommit.inbox_handled"
    case.await_value(handled, shape.events * shape.subscriptions, sidecar.process)
    return seconds


def subscribe(case, answer):
    case.publish()
    with case.sidecar(_subscriptions(case)) as sidecar:
        sample = case.measure(sidecar.pid, lambda: _receive(case, sidecar, via="stream", answer=answer))
    assert case.db.value("select count(*) from orders") == (answer == "insert") * case.wanted.events
    return sample


def http(case):
    case.publish()
    port = free_port()
    with case.sidecar(_subscriptions(case, http={"url": f"http://127.0.0.1:{port}/"})) as sidecar:
        return case.measure(sidecar.pid, lambda: _receive(case, sidecar, via="http", port=port))


def consume(case, mode):
    """The C SDK's consumer, with an insert for each event. The memory and CPU time are its own."""
    shape = case.wanted
    case.publish()
    case.db.execute(EFFECT)
    arguments = [mode, ",".join(case.topics), case.name, shape.workers, shape.handler_ms, shape.batch_size]
    environment = {"AFTERCOMMIT_DATABASE_URL": case.url, "AFTERCOMMIT_KAFKA_BROKERS": case.rig.kafka.brokers}
    consumer = case.spawn([program("bench-consumer"), *arguments], environment)
    consumer.wait_log("partitions")

    def work():
        case.await_value(f"select ({PROGRESS}) >= {shape.events}", True, consumer)
        case.await_value("select count(*) from effect", shape.events, consumer)

    sample = case.measure(consumer.pid, work)
    assert consumer.stop() == 0
    lanes = f"n % {shape.keys}, n % {shape.topics}"
    assert case.db.rows(CHECK.format(lanes=lanes)) == [(*[shape.events] * 3, 0)]
    return sample


def _publish_after(case, sidecar, start):
    def work():
        start()
        case.await_value("select exists (select from aftercommit.delayed)", False, sidecar.process)
        sidecar.cli("wait")

    sample = case.measure(sidecar.pid, work)
    case.verify_topics()
    return sample


def delay(case):
    """Commit calls add the events while publishing is paused, so that all are due at once when it resumes."""
    with case.sidecar() as sidecar:
        sidecar.cli("pause")
        call = case.caller(way="commit", socket=sidecar.socket, delay_ms=DELAY_MS)
        adding = case.measure(sidecar.pid, call)
        assert case.db.value("select count(*) from aftercommit.delayed") == case.wanted.events
        time.sleep(DELAY_MS / 1000)
        falling_due = _publish_after(case, sidecar, lambda: sidecar.cli("resume"))
    total = {name: value + adding[name] for name, value in falling_due.items() if name.endswith("_cpu_us")}
    return falling_due | total | {"rate": 1 / (1 / adding["rate"] + 1 / falling_due["rate"])}


def replay(case):
    """Into topics that were lost."""
    case.publish()
    case.rig.kafka.delete_topics(case.topics)
    case.create_topics()
    with case.sidecar() as sidecar:
        return _publish_after(
            case, sidecar, lambda: sidecar.cli("replay", "--all", "--resend", "--rate", "0")
        )


def unpark_relay(case):
    switch = "select aftercommit.op_switch('bench', %s, topic, null, false) from unnest(%s::text[]) topic"
    case.db.execute(switch, [True, case.topics])
    case.fill()
    with case.sidecar() as sidecar:
        case.await_value("select count(*) from aftercommit.parked", case.wanted.events, sidecar.process)
        return _publish_after(case, sidecar, lambda: case.db.execute(switch, [False, case.topics]))


def unpark_subscription(case):
    """Each key's first event is dead and holds the others, until an operator retries them all."""
    case.publish()
    with case.sidecar(_subscriptions(case, dead_letters=False)) as sidecar:
        rejecter = case.load(
            "receive", via="stream", answer="reject", socket=sidecar.socket, subscription="s0"
        )
        case.await_value(f"{PARKED} where state in ('dead', 'held')", case.wanted.events, rejecter)
        assert rejecter.stop() == 0

        def work():
            sidecar.cli("parked", "retry", "--all")
            _receive(case, sidecar, via="stream", answer="ack")

        sample = case.measure(sidecar.pid, work)
        wait_until(lambda: case.db.value(PARKED) == 0)
    return sample


OPERATIONS = {
    "transact": partial(write, way="transact"),
    "import": partial(write, way="import"),
    "commit": partial(write, way="commit"),
    "check": check,
    "subscribe": partial(subscribe, answer="ack"),
    "subscribe-insert": partial(subscribe, answer="insert"),
    "http": http,
    "consume": partial(consume, mode="record"),
    "consume-batch": partial(consume, mode="batch"),
    "delay": delay,
    "replay": replay,
    "unpark-relay": unpark_relay,
    "unpark-subscription": unpark_subscription,
}
