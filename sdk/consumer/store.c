#include "consumer/store.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/host.h"
#include "base/log.h"
#include "base/text.h"
#include "consumer/columns.h"
#include "consumer/schema.h"
#include "pg/value.h"

#define ARRAY(array) AC_PG_BYTES(ac_pg_array_bytes(&(array)))

static ac_status transact(PGconn *conn, const ac_pg_statement *statement, const char *action, PGresult **rows,
                          ac_error *error) {
    if (ac_pg_transact(conn, statement, ac_now_ms() + AC_INBOX_TIMEOUT_MS, rows, error) == AC_OK)
        return AC_OK;
    ac_pg_abandon(conn);
    return ac_wrap(error, "could not %s", action);
}

/* In any other, one event with a foreign letter in its id could not even be parked. */
static ac_status check_encoding(PGconn *conn, ac_error *error) {
    const char *encoding = PQparameterStatus(conn, "server_encoding");
    if (!encoding || strcmp(encoding, "UTF8") == 0 || strcmp(encoding, "SQL_ASCII") == 0)
        return AC_OK;
    return ac_fail(error, AC_FATAL, "the database's encoding is %s, and the inbox needs UTF8", encoding);
}

ac_status ac_store_register(PGconn *conn, const ac_consumer *consumer, int *subscription, ac_error *error) {
    AC_TRY(check_encoding(conn, error));
    AC_TRY(ac_pg_migrate(conn, &ac_inbox_schema, error));
    const ac_plan *plan = &consumer->plan;
    ac_pg_array topics = {.type = AC_PG_TEXT_TYPE};
    for (size_t i = 0; i < plan->topics.count; i++)
        ac_pg_array_add(&topics, ac_text_bytes(plan->topics.at[i]));
    PGresult *rows;
    ac_status status = transact(conn,
                                AC_PG_SQL("select aftercommit.inbox_register($1, $2, $3, $4)",
                                          AC_PG_TEXT(plan->options.name), AC_PG_TEXT(consumer->kind),
                                          AC_PG_TEXT(plan->options.group), ARRAY(topics)),
                                "register", &rows, error);
    ac_buffer_free(&topics.buffer);
    if (status == AC_OK)
        *subscription = (int)ac_pg_int(rows, 0, 0);
    PQclear(rows);
    if (status != AC_REJECT)
        return status;
    error->status = AC_FATAL;
    return ac_hint(error, "have the schema's owner run the output of `aftercommit migrate --print --role %s`",
                   PQuser(conn));
}

static void read_positions(const PGresult *rows, ac_tenure *tenure) {
    tenure->epoch = ac_pg_int(rows, 0, 0);
    for (size_t i = 0; i < tenure->track_count; i++) {
        ac_track *track = &tenure->tracks[i];
        track->position = (int)ac_pg_int(rows, (int)i, 3);
        track->read_offset = track->next_offset = ac_pg_int(rows, (int)i, 4);
        track->inherited_offset = track->started_offset = ac_pg_int(rows, (int)i, 5);
        track->landmark =
            (ac_landmark){ac_pg_int(rows, (int)i, 6), ac_pg_int(rows, (int)i, 7), ac_pg_int(rows, (int)i, 8)};
    }
}

ac_status ac_store_acquire(PGconn *conn, const ac_consumer *consumer, ac_tenure *tenure, const char *cluster,
                           int64_t *created_ms, ac_error *error) {
    ac_pg_array topics = {.type = AC_PG_TEXT_TYPE};
    ac_pg_array partitions = {.type = AC_PG_INT4};
    for (size_t i = 0; i < tenure->track_count; i++) {
        ac_pg_array_add(&topics, ac_text_bytes(tenure->tracks[i].topic));
        ac_pg_array_add_int(&partitions, tenure->tracks[i].partition);
    }
    char *host = ac_host_name();
    char *process = ac_format("%s:%d", host, (int)getpid());
    free(host);
    PGresult *rows;
    ac_status status = transact(conn,
                                AC_PG_SQL("select * from aftercommit.inbox_acquire($1, $2, $3, $4, $5)",
                                          AC_PG_INT(tenure->subscription), AC_PG_TEXT(process),
                                          AC_PG_TEXT(cluster), ARRAY(topics), ARRAY(partitions)),
                                "take the partitions", &rows, error);
    if (status == AC_OK) {
        read_positions(rows, tenure);
        *created_ms = ac_pg_int(rows, 0, 2);
        if (ac_pg_bool(rows, 0, 1))
            ac_log(AC_LOG_WARNING,
                   "subscription \"%s\": its positions were in another Kafka cluster; starting anew",
                   consumer->plan.options.name);
    }
    PQclear(rows);
    free(process);
    ac_buffer_free(&topics.buffer);
    ac_buffer_free(&partitions.buffer);
    return status;
}

static ac_pg_array list_positions(const ac_tenure *tenure) {
    ac_pg_array positions = {.type = AC_PG_INT4};
    for (size_t i = 0; i < tenure->track_count; i++)
        ac_pg_array_add_int(&positions, tenure->tracks[i].position);
    return positions;
}

ac_status ac_store_release(PGconn *conn, const ac_tenure *tenure, ac_error *error) {
    ac_pg_array positions = list_positions(tenure);
    ac_pg_array inherited = {.type = AC_PG_INT8};
    for (size_t i = 0; i < tenure->track_count; i++)
        ac_pg_array_add_int(&inherited, tenure->tracks[i].inherited_offset);
    ac_status status = transact(conn,
                                AC_PG_SQL("select aftercommit.inbox_release($1, $2, $3, $4)",
                                          AC_PG_INT(tenure->subscription), AC_PG_INT(tenure->epoch),
                                          ARRAY(positions), ARRAY(inherited)),
                                "give up the partitions", NULL, error);
    ac_buffer_free(&positions.buffer);
    ac_buffer_free(&inherited.buffer);
    return status;
}

static bool is_stored(const ac_item *item) {
    return item->stored;
}

static bool is_not_stored(const ac_item *item) {
    return !item->stored;
}

/* A new row is held from the start. */
static bool needs_rescheduling(const ac_item *item) {
    return item->stored || item->fate != AC_FATE_HELD || item->failed;
}

static bool has_outcomes(const ac_changes *changes) {
    bool any = changes->parking.count > 0;
    for (size_t i = 0; !any && i < changes->finished.count; i++)
        any = ac_item_needs_recording(changes->finished.at[i]);
    return any;
}

/* These return how many statements they queued. */

static int queue_changes(PGconn *conn, const ac_consumer_options *options, const ac_tenure *tenure,
                         const ac_changes *changes) {
    ac_pg_value subscription = AC_PG_INT(tenure->subscription);
    int queued = ac_columns_queue(
        conn, AC_PG_SQL("select aftercommit.inbox_record($1, $2, $3, $4, $5, $6, $7, $8)", subscription),
        AC_COLUMNS(AC_PLACE_COLUMNS, AC_COLUMN_THIS_ATTEMPT, AC_COLUMN_REPLAY, AC_COLUMN_FATE),
        &changes->finished, ac_item_needs_recording);
    queued += ac_columns_queue(conn, AC_PG_SQL("select aftercommit.inbox_unpark($1, $2, $3)", subscription),
                               AC_COLUMNS(AC_IDENTITY_COLUMNS), &changes->finished, is_stored);
    queued += ac_columns_queue(
        conn,
        AC_PG_SQL(
            "select aftercommit.inbox_park($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)",
            subscription),
        AC_COLUMNS(AC_PLACE_COLUMNS, AC_COLUMN_ATTEMPTS, AC_COLUMN_REPLAY, AC_COLUMN_TYPE, AC_COLUMN_SUBJECT,
                   AC_COLUMN_TIMESTAMP, AC_COLUMN_TIMESTAMP_TYPE, AC_COLUMN_KEY, AC_COLUMN_PAYLOAD,
                   AC_COLUMN_HEADERS),
        &changes->parking, is_not_stored);
    queued += ac_columns_queue(
        conn,
        AC_PG_SQL("select aftercommit.inbox_reschedule($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)",
                  subscription, AC_PG_BOOL(options->release_dead_keys),
                  AC_PG_BOOL(!options->no_dead_letters)),
        AC_COLUMNS(AC_IDENTITY_COLUMNS, AC_COLUMN_FATE, AC_COLUMN_DELAY, AC_COLUMN_ATTEMPTS,
                   AC_COLUMN_INTERRUPTIONS, AC_COLUMN_REASON),
        &changes->parking, needs_rescheduling);
    return queued;
}

/* Moving started_offset past the incoming events is what counts their first attempts. */
static int queue_positions(PGconn *conn, ac_tenure *tenure, const ac_turn *turn) {
    ac_pg_array arrays[7];
    for (size_t column = 0; column < AC_COUNT(arrays); column++)
        arrays[column] = (ac_pg_array){.type = column ? AC_PG_INT8 : AC_PG_INT4};
    for (size_t i = 0; i < tenure->track_count; i++) {
        ac_track *track = &tenure->tracks[i];
        int64_t started = AC_MAX(track->read_offset, track->inherited_offset);
        if (!turn->report && started == track->started_offset && turn->next_offsets[i] == track->next_offset)
            continue;
        track->started_offset = started;
        track->next_offset = turn->next_offsets[i];
        const int64_t row[] = {track->position,
                               track->next_offset,
                               started,
                               turn->report ? track->end_offset : -1,
                               track->landmark.offset,
                               track->landmark.fingerprint,
                               track->landmark.newest_ms};
        for (size_t column = 0; column < AC_COUNT(row); column++)
            ac_pg_array_add_int(&arrays[column], row[column]);
    }
    bool any = arrays[0].count > 0;
    if (any)
        ac_pg_queue(conn, AC_PG_SQL("select aftercommit.inbox_advance($1, $2, $3, $4, $5, $6, $7)",
                                    ARRAY(arrays[0]), ARRAY(arrays[1]), ARRAY(arrays[2]), ARRAY(arrays[3]),
                                    ARRAY(arrays[4]), ARRAY(arrays[5]), ARRAY(arrays[6])));
    for (size_t column = 0; column < AC_COUNT(arrays); column++)
        ac_buffer_free(&arrays[column].buffer);
    return any;
}

static int queue_report(PGconn *conn, const ac_tenure *tenure, const ac_consumer_stats *report) {
    if (!report)
        return 0;
    const uint64_t counts[] = {
        report->handled,       report->duplicates, report->filtered, report->skipped_absent,
        report->skipped_state, report->retries,    report->dead};
    ac_pg_array array = {.type = AC_PG_INT8};
    for (size_t i = 0; i < AC_COUNT(counts); i++)
        ac_pg_array_add_int(&array, (int64_t)counts[i]);
    ac_pg_queue(conn, AC_PG_SQL("select aftercommit.inbox_report($1, $2, $3, $4)",
                                AC_PG_INT(tenure->subscription), AC_PG_INT(tenure->epoch),
                                AC_PG_TEXT(report->trouble.status == AC_OK ? NULL : report->trouble.message),
                                ARRAY(array)));
    ac_buffer_free(&array.buffer);
    return 1;
}

static void queue_load(PGconn *conn, const ac_tenure *tenure, ac_room room) {
    ac_pg_array positions = list_positions(tenure);
    ac_pg_queue(conn,
                AC_PG_BINARY_SQL("select " AC_PARKED_EVENT_SQL ", k.position, k.attempts, k.interruptions, "
                                 "k.lane is null, k.error is not null, k.crashed, "
                                 "aftercommit.inbox_is_handled(k.subscription, k.event_id, k.scope) "
                                 "from aftercommit.inbox_load($1, $2, $3) k " AC_PARKED_EVENT_JOIN,
                                 ARRAY(positions), AC_PG_INT(room.count), AC_PG_INT(room.bytes)));
    ac_pg_queue(conn, AC_PG_SQL("select aftercommit.inbox_next_due($1)", ARRAY(positions)));
    ac_buffer_free(&positions.buffer);
}

static ac_item *read_parked(const ac_consumer_options *options, const ac_tenure *tenure, const PGresult *rows,
                            int row) {
    enum { POSITION = AC_PARKED_EVENT_WIDTH, ATTEMPTS, INTERRUPTIONS, LOOSE, HAS_FAILED, CRASHED, HANDLED };
    int position = (int)ac_pg_int(rows, row, POSITION);
    size_t track = 0;
    while (tenure->tracks[track].position != position)
        track++;
    ac_item *item = ac_item_new(ac_columns_read_event(rows, row), track, position);
    item->stored = true;
    item->loose = ac_pg_bool(rows, row, LOOSE);
    item->attempts = (int)ac_pg_int(rows, row, ATTEMPTS);
    item->interruptions = (int)ac_pg_int(rows, row, INTERRUPTIONS);
    if (ac_pg_bool(rows, row, HANDLED))
        item->fate = AC_FATE_DUPLICATE;
    else
        ac_policy_resume(options, item, ac_pg_bool(rows, row, HAS_FAILED), ac_pg_bool(rows, row, CRASHED));
    return item;
}

static ac_status take_load(PGconn *conn, const ac_consumer_options *options, const ac_tenure *tenure,
                           ac_turn *turn, int64_t deadline_ms, ac_error *error) {
    PGresult *rows;
    AC_TRY(ac_pg_next(conn, deadline_ms, &rows, error));
    for (int row = 0; row < PQntuples(rows); row++)
        ac_items_add(&turn->loaded, read_parked(options, tenure, rows, row));
    PQclear(rows);
    AC_TRY(ac_pg_next(conn, deadline_ms, &rows, error));
    turn->due_in_ms = PQgetisnull(rows, 0, 0) ? INT32_MAX : ac_pg_int(rows, 0, 0);
    PQclear(rows);
    return AC_OK;
}

static bool is_inherited(const ac_tenure *tenure, const ac_item *item) {
    return item->event->offset < tenure->tracks[item->track].inherited_offset;
}

/* Looking each event up costs half as much as its claim. That is wasted if duplicates are rare, and nothing
 * happens to an event before the claim, which finds them too. */
static bool trusts_claims(const ac_consumer *consumer, const ac_tenure *tenure, const ac_items *incoming) {
    bool trusts = !consumer->hosted && !consumer->plan.checks && !ac_left_ms(tenure->repeats_until_ms);
    for (size_t i = 0; trusts && i < incoming->count; i++)
        trusts = !is_inherited(tenure, incoming->at[i]);
    return trusts;
}

/* An event that a dead owner may have attempted is parked, so that its further attempts are counted one by
 * one. */
static ac_status take_screening(PGconn *conn, const ac_tenure *tenure, const ac_items *incoming,
                                int64_t deadline_ms, ac_error *error) {
    PGresult *rows;
    AC_TRY(ac_pg_next(conn, deadline_ms, &rows, error));
    for (size_t i = 0; i < incoming->count; i++) {
        ac_item *item = incoming->at[i];
        if (is_inherited(tenure, item)) {
            item->attempts = 1;
            item->fate = AC_FATE_HELD;
        }
    }
    for (int row = 0; row < PQntuples(rows); row++) {
        ac_item *item = incoming->at[ac_pg_int(rows, row, 0) - 1];
        if (item->fate != AC_FATE_DUPLICATE)
            item->fate = ac_pg_bool(rows, row, 1) ? AC_FATE_DUPLICATE : AC_FATE_HELD;
    }
    PQclear(rows);
    return AC_OK;
}

static ac_status skip_results(PGconn *conn, int count, int64_t deadline_ms, ac_error *error) {
    while (count--)
        AC_TRY(ac_pg_next(conn, deadline_ms, NULL, error));
    return AC_OK;
}

static ac_status exchange(PGconn *conn, const ac_consumer *consumer, ac_tenure *tenure, ac_turn *turn,
                          int64_t deadline_ms, ac_error *error) {
    const ac_consumer_options *options = &consumer->plan.options;
    ac_pg_queue(conn, AC_PG_PLAIN("begin isolation level read committed"));
    ac_pg_queue(conn, AC_PG_SQL("select aftercommit.inbox_step($1, $2, $3, $4)",
                                AC_PG_INT(tenure->subscription), AC_PG_INT(tenure->epoch),
                                AC_PG_INT(tenure->step), AC_PG_BOOL(has_outcomes(&turn->changes))));
    int writes = queue_changes(conn, options, tenure, &turn->changes);
    writes += queue_positions(conn, tenure, turn);
    if (turn->load.count)
        queue_load(conn, tenure, turn->load);
    bool screening = ac_columns_queue(
        conn,
        AC_PG_SQL("select * from aftercommit.inbox_screen($1, $2, $3, $4, $5, $6)",
                  AC_PG_INT(tenure->subscription),
                  AC_PG_BOOL(trusts_claims(consumer, tenure, &turn->incoming))),
        AC_COLUMNS(AC_IDENTITY_COLUMNS, AC_COLUMN_POSITION, AC_COLUMN_KEY), &turn->incoming, NULL);
    int reports = queue_report(conn, tenure, turn->report);
    ac_pg_queue(conn, AC_PG_PLAIN("commit"));
    ac_pg_sync(conn);

    PGresult *rows;
    AC_TRY(skip_results(conn, 1, deadline_ms, error));
    AC_TRY(ac_pg_next(conn, deadline_ms, &rows, error));
    turn->paused = ac_pg_bool(rows, 0, 0);
    PQclear(rows);
    AC_TRY(skip_results(conn, writes, deadline_ms, error));
    if (turn->load.count)
        AC_TRY(take_load(conn, options, tenure, turn, deadline_ms, error));
    if (screening)
        AC_TRY(take_screening(conn, tenure, &turn->incoming, deadline_ms, error));
    return skip_results(conn, reports + 1, deadline_ms, error);
}

ac_status ac_store_turn(PGconn *conn, const ac_consumer *consumer, ac_tenure *tenure, ac_turn *turn,
                        ac_error *error) {
    int64_t deadline_ms = ac_now_ms() + AC_INBOX_TIMEOUT_MS;
    ac_status status = exchange(conn, consumer, tenure, turn, deadline_ms, error);
    if (status != AC_OK) {
        ac_pg_abandon(conn);
        return ac_wrap(error, "could not keep its place");
    }
    ac_pg_finish(conn, deadline_ms);
    return AC_OK;
}
