"""Mistakes in settings stop the start and say where; flags, variables and the file take turns."""

import pytest

# Never reached: each start here is refused before it connects.
UNUSED = {"database_url": "postgresql://127.0.0.1:1/db", "kafka_brokers": "127.0.0.1:1"}
MISTAKES = {
    "variable": ({"relay_leese": "1s"}, '"AFTERCOMMIT_RELAY_LEESE"', "did you mean AFTERCOMMIT_RELAY_LEASE?"),
    "file form": (
        {"kafka_pasword_file": "f"},
        "PASWORD_FILE",
        "did you mean AFTERCOMMIT_KAFKA_PASSWORD_FILE?",
    ),
    "flag": ({"args": ["--brokers", "x"]}, 'unknown flag "--brokers"', "did you mean --kafka-brokers?"),
    "key": (
        {"config": "relay:\n  lease: 1s\n  timeot: 5s\n"},
        '.yaml:3: unknown key "relay.timeot"',
        '"relay.timeout"?',
    ),
    "section": ({"config": "\nrealy:\n  lease: 1s\n"}, '.yaml:2: unknown key "realy"', '"relay.lease"?'),
    "nothing close": ({"zzzzzz": "1"}, "AFTERCOMMIT_ZZZZZZ", "`aftercommit settings` lists"),
    "no unit": ({"relay_lease": "3"}, 'AFTERCOMMIT_RELAY_LEASE: "3" is not a duration', "such as 250ms, 3s"),
    "choice": ({"args": ["--delivery=once"]}, '--delivery: "once"', "exactly-once|at-least-once"),
    "range": (
        {"config": "max_event_size: 1GB"},
        '.yaml:1: max_event_size: "1GB"',
        "maximum of 8388608 bytes",
    ),
    "no value": ({"args": ["--topics"]}, "--topics", "needs a value"),
    "missing": ({"source": None}, "AFTERCOMMIT_SOURCE is not set", "pass --source"),
    "missing file": ({"args": ["--config", "absent.yaml"]}, '"absent.yaml"', "No such file"),
    "property": ({"kafka_properties": "lingr.ms=1"}, "kafka.properties", '"lingr.ms"'),
    "quotes": ({"source": '"orders"'}, "source:", "letters, digits"),
}


@pytest.mark.parametrize(("settings", "place", "advice"), MISTAKES.values(), ids=MISTAKES)
def test_mistake_stops_the_start_with_its_place_and_advice(lab, settings, place, advice):
    sidecar = lab.sidecar(ready=False, **(UNUSED | settings))
    assert sidecar.wait() > 0
    assert place in sidecar.stderr and advice in sidecar.stderr


def test_flags_win_over_variables_and_those_over_the_file(lab, db, source):
    config = f"source: {source}\nmax_event_size: 2kB\ntopics: [from-file]\nrelay:\n  lease: 7s\n"
    sidecar = lab.sidecar(
        source=None, config=config, max_event_size="3kB", topics="from-variable", args=["--topics", source]
    )
    sidecar.wait_log("the relay is leading")
    assert db.value("select lease_ms from aftercommit.term") == 7000
    assert db.rows("select pattern, max_bytes from aftercommit.owned") == [(source, 3000)]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_file_as_windows_saves_it(lab, db, kafka, source, encoding):
    path = lab.folder / "windows.yaml"
    text = (
        f"# Café\nSource: {source} \nDatabase:\n  URL: {db.url}\nkafka:\n  brokers:\n    - {kafka.brokers}\n"
    )
    path.write_text(text, encoding=encoding, newline="\r\n")
    lab.sidecar(source=None, database_url=None, kafka_brokers=None, args=["--config", path])
    id = db.emit(source)
    assert kafka.wait_for(source)[0].id == id
