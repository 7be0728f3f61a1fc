"""The benchmark's figures count only if its verifier notices a wrong delivery."""

import json

from harness import program


def test_the_verifier_refuses_repeats_disorder_and_changed_bytes(lab, db, kafka, source):
    db.execute("create table sent (topic text, key text, type text, payload text, place serial)")
    load, ledger = program("bench-load"), f"ledger={lab.folder}/ledger"
    insert = "sql=insert into sent values ($1, $2, $3, $4)"
    lab.run([load, "write", ledger, "topic=t", "events=2", f"url={db.url}", insert])
    a, b = (
        {"key": key, "value": value} for key, value in db.rows("select key, payload from sent order by place")
    )
    assert len(a["value"]) == 256 and json.loads(a["value"])["items"]

    changed = b | {"value": b["value"].replace("sku", "SKU")}
    for i, (records, verdict) in enumerate(
        [([a, b], '"events": 2'), ([a, b, b], "twice"), ([b, a], "arrived after"), ([a, changed], "another")]
    ):
        kafka.produce(kafka.create_topic(f"{source}.{i}.0", partitions=1), records)
        options = [ledger, f"topic={source}.{i}", f"brokers={kafka.brokers}"]
        verifier = lab.run([load, "verify", *options], check=False)
        assert verdict in verifier.log and (verifier.returncode == 0) == (i == 0)
