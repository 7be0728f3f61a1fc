"""The harness's own judgement: if it were blind, every other test would pass for nothing."""

import psycopg
import pytest

from harness import wait_until
from harness.checker import judge
from harness.lab import Lab

LEDGER = {"a1": ("a", 1), "a2": ("a", 2), "b1": ("b", 1)}


@pytest.mark.parametrize(
    ("marks", "faults"),
    [
        ("a1 b1 a2", {}),
        ("a1 b1", {"lost": 1}),
        ("a1 a2 b1 c1", {"phantom": 1}),
        ("a1 a2 a1 b1", {"repeated": 1}),
        ("a2 b1 a1", {"out_of_order": 1}),
    ],
)
def test_checker_names_each_kind_of_fault(marks, faults):
    assert judge(LEDGER, marks.split()).faults() == faults


@pytest.mark.parametrize(
    ("body", "report"),
    [
        ("char *p = malloc(1); free(p); return *p;", "heap-use-after-free"),
        ("for (int i = 0; i < 9; i++) *(volatile char *)malloc(9) = 0; return 0;", "LeakSanitizer"),
        ("volatile int big = 2147483647; return big + 1 == 0 ? 0 : big + big;", "signed integer overflow"),
    ],
)
def test_a_sanitizer_report_fails_the_test(lab, tmp_path, body, report):
    faulty = tmp_path / "faulty"
    code = f"#include <stdlib.h>\nint main(void) {{ {body} }}"
    lab.run(["cc", "-fsanitize=address,undefined", "-x", "c", "-", "-o", faulty], input=code)
    inner = Lab(tmp_path)
    inner.run([faulty], check=False)
    with pytest.raises(AssertionError, match=report):
        inner.close()


def test_proxy_drops_the_reply_but_not_the_request(lab, db):
    db.execute("create table t (n int)")
    proxy = lab.proxy(db.postgres.port)
    connection = db.connect(port=proxy.port)
    dropped = proxy.drop_reply_after(b"insert into t")
    with pytest.raises(psycopg.OperationalError):
        connection.execute("insert into t values (1)")
    assert dropped.is_set()
    wait_until(lambda: db.value("select count(*) from t") == 1)


def test_proxy_refuses_and_goes_silent_until_healed(lab, db):
    proxy = lab.proxy(db.postgres.port, delay_s=0.001)
    proxy.refuse()
    with pytest.raises(psycopg.OperationalError, match="refused"):
        db.connect(port=proxy.port)
    proxy.heal()
    proxy.silence()
    with pytest.raises(psycopg.errors.ConnectionTimeout):
        db.connect(port=proxy.port, connect_timeout=2)
    proxy.heal()
    assert db.connect(port=proxy.port).execute("select 1").fetchone() == (1,)
