"""The main job on the newest releases. `./run test current` runs all other tests there too; CI only these."""

from pathlib import Path

import pytest

from harness import install


@pytest.mark.current
def test_p4_p5_hold_on_the_current_postgresql_and_librdkafka(lab, db, source):
    sidecar = lab.sidecar(relay_lease="500ms")
    assert db.value("select current_setting('server_version_num')::int") >= 180000
    library = (install("librdkafka-current") / "lib" / "librdkafka.so.1").resolve()
    assert str(library) in Path(f"/proc/{sidecar.pid}/maps").read_text()
    writers = lab.writers(count=16)
    for _ in range(3):
        lab.published(f"{source}.probe")
        sidecar.kill()
        sidecar.start()
    writers.verify()
