/* Choosing whom to ask: a replica, the primary or the owner's sidecar. */
#include <stdatomic.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "check/ask.h"
#include "grpc/channel.h"

enum {
    DEFAULT_CONNECTIONS = 4,
    DEFAULT_TIMEOUT_MS = 5000,
    BORROWED_TIMEOUT_MS = 30000,
    REPLICA_REST_MS = 10000,
};

struct ac_checker {
    ac_checker_options options;
    ac_grpc_channel *owner;
    ac_pg_pool *primary;
    ac_pg_pool *replica;
    _Atomic int64_t replica_rests_until_ms;
};

/* A failed state check skips an event for good, so it is not taken from a replica's word. */
static bool needs_primary(const ac_answer *answer) {
    return answer->presence != AC_ABSENT && !answer->matches;
}

static ac_status ask_databases(void *source, const ac_question *question, ac_answer *answers,
                               ac_error *error) {
    ac_checker *checker = source;
    if (!checker->primary)
        return ac_check_ask_pool(checker->replica, question, answers, error);
    if (checker->replica && ac_now_ms() >= checker->replica_rests_until_ms) {
        ac_status status = ac_check_ask_pool(checker->replica, question, answers, error);
        if (status == AC_OK)
            return ac_check_ask_again(ac_check_ask_pool, checker->primary, question, needs_primary, answers,
                                      error);
        if (status == AC_REJECT)
            return status;
        checker->replica_rests_until_ms = ac_now_ms() + REPLICA_REST_MS;
        ac_wrap(error, "checks go to the primary for %d s, because the replica failed",
                REPLICA_REST_MS / 1000);
        ac_log_error(AC_LOG_WARNING, error);
    }
    return ac_check_ask_pool(checker->primary, question, answers, error);
}

static ac_pg_pool *pool_for(const ac_database *database, ac_pg_target target, size_t size) {
    if (!ac_secret_is_set(database->url))
        return NULL;
    return ac_pg_pool_new(database, target, "aftercommit check", size ? size : DEFAULT_CONNECTIONS);
}

ac_status ac_checker_new(const ac_checker_options *options, ac_checker **checker, ac_error *error) {
    *checker = NULL;
    bool has_database = ac_secret_is_set(options->primary.url) || ac_secret_is_set(options->replica.url);
    if (has_database == (options->owner.address != NULL))
        return ac_fail(error, AC_FATAL, "a check needs either the owner's sidecar or its database, not both");
    ac_grpc_channel *owner = NULL;
    if (!has_database)
        AC_TRY(ac_grpc_channel_open(&options->owner, &owner, error));
    ac_checker *made = ac_alloc(1, sizeof *made);
    made->owner = owner;
    made->options = *options;
    if (options->timeout_ms <= 0)
        made->options.timeout_ms = DEFAULT_TIMEOUT_MS;
    made->primary = pool_for(&made->options.primary, AC_PG_PRIMARY_READER, options->connections);
    made->replica = pool_for(&made->options.replica, AC_PG_ANY_SERVER, options->connections);
    *checker = made;
    return AC_OK;
}

void ac_checker_free(ac_checker *checker) {
    if (!checker)
        return;
    ac_grpc_channel_close(checker->owner);
    ac_pg_pool_free(checker->primary);
    ac_pg_pool_free(checker->replica);
    free(checker);
}

ac_status ac_check(ac_checker *checker, const ac_entity *entity, const ac_lookup *lookups, size_t count,
                   const ac_check_wait *wait, ac_answer *answers, ac_error *error) {
    ac_question question = {entity, lookups, count, checker->options.timeout_ms};
    if (checker->owner)
        return ac_check_ask(ac_check_ask_owner, checker->owner, &question, wait, answers, error);
    return ac_check_ask(ask_databases, checker, &question, wait, answers, error);
}

ac_status ac_check_on(PGconn *conn, const ac_entity *entity, const ac_lookup *lookups, size_t count,
                      const ac_check_wait *wait, ac_answer *answers, ac_error *error) {
    ac_question question = {entity, lookups, count, BORROWED_TIMEOUT_MS};
    return ac_check_ask(ac_check_ask_connection, conn, &question, wait, answers, error);
}
