"""The snippets of docs/client.md, compiled into one program and run."""

import re

from harness import BUILD, ROOT
from harness.manual import block
from system.incidents.shop import column

PROGRAM = """
#include <aftercommit.h>
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

static ac_error error;
static ac_consumer *consumer;

static void check(ac_status status) {
    if (status != AC_OK)
        errx(1, "%s", error.message);
}

static void stop(int number) { ac_consumer_stop(consumer); }

static size_t read_items(size_t next, ac_work *items) {
    static const ac_statement insert = {.sql = "insert into imported default values"};
    items[0] = (ac_work){.statements = &insert, .statement_count = 1};
    return next < 3;
}

@handler

int main(int argc, char **argv) {
    const char *url = getenv("AFTERCOMMIT_DATABASE_URL"), *brokers = getenv("AFTERCOMMIT_KAFKA_BROKERS");
    @commit
    check(ac_connect(NULL, 30000, &client, &error));

    const ac_work read_stock = {&(ac_statement){.sql = "select on_hand from stock"}, 1};
    const ac_work reserve = {&(ac_statement){.sql = "update stock set on_hand = on_hand - 1"}, 1};
    ac_work items[1];
    for (int twice = 0; twice < 2; twice++) {
        @transact
        @import
    }
    ac_client_free(client);

    PGconn *conn = PQconnectdb(url);
    PQclear(PQexec(conn, "begin"));
    @emit
    PQclear(PQexec(conn, "commit"));
    PQfinish(conn);

    const char *replica_url = url, *primary_url = url;
    const ac_event *event = &(ac_event){0};
    @check
    signal(SIGTERM, stop);
    @options
    @checked
    @consume
    ac_checker_free(checker);
}
"""


def build(lab, code):
    sanitizer = re.search(r"AFTERCOMMIT_SANITIZE:STRING=(.*)", (BUILD / "CMakeCache.txt").read_text())[1]
    libpq = lab.run(["pkg-config", "--cflags", "--libs", "libpq"]).stdout.split()
    flags = ["-std=gnu11", "-Wall", "-Werror", *([f"-fsanitize={sanitizer}"] if sanitizer else [])]
    sdk = [f"-I{ROOT}/sdk/include", f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-laftercommit"]
    lab.run(["cc", *flags, "-o", lab.folder / "snippets", "-xc", "-", *sdk, *libpq], input=code)
    return lab.folder / "snippets"


def test_the_c_snippets(lab, desk, db, topic, sidecar):
    topic("orders")
    db.execute("create table stock as select 1 as on_hand; create table imported ()")
    handler, consuming = block("client.md", "ac_consumer_run(").split("\n\n")
    options, consume = consuming.split(";", 1)
    snippets = {
        "commit": block("client.md", "ac_commit(client"),
        "transact": block("client.md", "ac_transaction_begin("),
        "import": block("client.md", "ac_import_open("),
        "emit": block("client.md", "ac_emit("),
        "check": block("client.md", "ac_checker_new("),
        "checked": block("client.md", "options.check"),
        "handler": handler,
        "options": f'{options}; options.group = "{lab.source}";',
        "consume": consume,
    }
    code = desk.local(re.sub(r"@(\w+)", lambda found: snippets[found[1]], PROGRAM))
    process = lab.spawn([build(lab, code)], sidecar.environment())
    process.wait_for(lambda: column(db, "select order_id from shipments") == [42, 42])
    assert (process.stop(), process.stdout) == (0, "created\n")
    assert db.rows("select on_hand, (select count(*) from imported) from stock") == [(0, 3)]
