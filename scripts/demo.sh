#!/usr/bin/env bash
# Show the dual-write bug and then its fix, on throwaway servers: demo [--kafka]
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

ORDERS=100
PATIENCE_S=120
[[ $* == "" || $* == --kafka ]] || die "usage: ./run demo [--kafka]"

# The tests name a folder that they have built.
[[ -v AFTERCOMMIT_TEST_BUILD ]] || build_folder build aftercommit_program demo-orders demo-shipping
bin=$(cd "$ROOT" && readlink -f "${AFTERCOMMIT_TEST_BUILD:-build}/bin")
postgres_bin=$(bash "$ROOT/scripts/install.sh" postgres)

# Nothing here may reach the user's own servers.
unset "${!AFTERCOMMIT_@}" "${!PG@}"
folder=$(mktemp -d /tmp/aftercommit-demo.XXXXXX)
chmod 755 "$folder"
export AFTERCOMMIT_SOURCE=orders AFTERCOMMIT_SOCKET=$folder/rpc.sock AFTERCOMMIT_ADMIN_LISTEN=off
services=()

clean_up() {
    local status=$? pid
    trap '' INT TERM
    ((status == 0)) || tail -n 20 "$folder"/*.log >&2 || true
    for pid in "${services[@]}"; do
        kill "$pid" 2>/dev/null || true
        wait "$pid" || status=1
    done
    [[ ! -d $folder/stack ]] || "$ROOT/run" stack down "$folder/stack"
    rm -rf "$folder"
    exit "$status"
}
trap clean_up EXIT
trap 'exit 130' INT TERM

# start NAME COMMAND...: the last to start is the first to be stopped. Ctrl-C does not reach it directly.
start() {
    setsid "${@:2}" >"$folder/$1.log" 2>&1 &
    services=("$!" "${services[@]}")
}

# await WHAT COMMAND...
await() {
    local deadline=$((SECONDS + PATIENCE_S)) pid
    until "${@:2}" 2>/dev/null; do
        for pid in "${services[@]}"; do
            kill -0 "$pid" 2>/dev/null || die "a service ended while the demo waited for $1"
        done
        ((SECONDS < deadline)) || die "waited $PATIENCE_S seconds for $1"
        sleep 0.1
    done
}

sql() {
    "$postgres_bin/psql" "$AFTERCOMMIT_DATABASE_URL" --no-psqlrc -qAt -F ' ' -v ON_ERROR_STOP=1 "$@"
}

holds() {
    [[ $(sql -c "$1") == t ]]
}

start_servers() {
    local exports
    if [[ $* == --kafka ]]; then
        echo "Starting PostgreSQL, Apache Kafka and the sidecar..."
        exports=$("$ROOT/run" stack up "$folder/stack" --light)
        eval "$exports"
        start sidecar "$bin/aftercommit" run
    else
        echo "Starting PostgreSQL, the in-process broker and the sidecar..."
        start sidecar "$bin/aftercommit" dev
        await "the sidecar" grep -q '^# ' "$folder/sidecar.log"
        eval "$(grep '^export ' "$folder/sidecar.log")"
    fi
    await "the sidecar" test -S "$AFTERCOMMIT_SOCKET"
    sql -f "$ROOT/sdk/examples/demo/schema.sql"
    "$bin/demo-orders" prepare
    start shipping "$bin/demo-shipping"
    await "shipping to join its group" holds "select count(end_offset) > 0 from aftercommit.inbox_partitions"
}

# place WAY FIRST_ID EVENTS: places the orders, lets shipping catch up and sets the counts. EVENTS is in SQL.
place() {
    local outcome="outcome($2, $ORDERS)" counts
    "$bin/demo-orders" "$1" "$2" "$ORDERS"
    await "shipping to catch up" holds "select events >= $3 and lag = 0 from $outcome, aftercommit.inbox_status"
    counts=$(sql -c "select * from $outcome")
    read -r committed events shipped missed phantoms <<<"$counts"
    printf '   %-44s %4d\n' "orders committed" "$committed" "orders rolled back" $((ORDERS - committed)) \
        "orders that shipping found, once" "$shipped" "orders that shipping could not find" "$missed" \
        "events for rolled-back orders" "$phantoms"
}

start_servers "$@"
echo
echo "1. The bug: the order service sends each event inside its transaction."
place direct 1 "$ORDERS"
echo
echo "2. The fix: it commits the same work, with the event, through the sidecar."
place sidecar $((ORDERS + 1)) committed
echo
((committed > 0 && shipped == committed && events == committed)) ||
    die "FAILED: through the sidecar, shipping should have found every committed order once, and seen no other"
echo "Through the sidecar, shipping found every committed order once, and heard of no other."
