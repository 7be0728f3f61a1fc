"""Commit tokens come from Kafka, and SQL parses them, so they are fuzzed here and not by libFuzzer."""

import random


def test_mangled_commit_token_never_fails_and_never_vouches(sidecar, db, kafka, source):
    db.emit(source)
    token = kafka.wait_for(source)[0].headers["ce_committoken"]
    outbox, batch, id = token.split(".")
    pieces = [*".-+ \n'\\e0f٣", "..", "9" * 18, "9" * 19, "x" * 5000, ""]
    chance = random.Random(1)

    def mangle():
        text = token
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(text) + 1)
            text = text[:at] + chance.choice(pieces) + text[at + chance.randrange(3) :]
        return text

    tokens = [token, *(mangle() for _ in range(5000))]
    vouching = {
        t for (t,) in db.rows("select t from unnest(%s::text[]) t where aftercommit.visible(t)", [tokens])
    }
    assert {(a, int(b), c) for a, b, c in (t.split(".") for t in vouching)} == {(outbox, int(batch), id)}
