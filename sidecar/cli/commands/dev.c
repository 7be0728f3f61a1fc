#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>
#include <stdio.h>
#include <strings.h>

#include "base/random.h"
#include "cli/command.h"
#include "dev/postgres.h"
#include "kafka/client.h"
#include "runtime/sidecar.h"

typedef struct {
    int64_t port;
} options;

static const setting flags[] = {
    {.key = "port",
     .kind = SETTING_INT,
     .offset = offsetof(options, port),
     .max = 65535,
     .help = "PostgreSQL's port. By default a free one."},
};

static void print_export(const char *name, const char *value) {
    printf("export AFTERCOMMIT_%s='", name);
    for (; *value; value++)
        printf(*value == '\'' ? "%c\\''" : "%c", *value);
    printf("'\n");
}

static void explain(const config *settings) {
    print_export("SOURCE", settings->source);
    print_export("DATABASE_URL", settings->database_url.value);
    print_export("KAFKA_BROKERS", settings->kafka_brokers);
    print_export("DELIVERY", "at-least-once");
    if (settings->admin_listen && strcasecmp(settings->admin_listen, "off") != 0)
        printf("# The console: http://%s/#token=%s\n", settings->admin_listen, settings->admin_token.value);
    printf("# Paste the lines above into another shell, then try:\n"
           "#   aftercommit tail &\n"
           "#   psql \"$AFTERCOMMIT_DATABASE_URL\" -c \"select aftercommit.emit('%s', 'key', 'hello', "
           "'world')\"\n"
           "# Ctrl-C stops everything and deletes the data.\n",
           settings->source);
    (void)fflush(stdout);
}

/* The broker is librdkafka's own, which has no transactions worth the name. */
static ac_status run_with_broker(config *settings, ac_error *error) {
    rd_kafka_t *host;
    AC_TRY(ac_kafka_open(&(ac_kafka_options){0}, &(ac_kafka_role){.type = RD_KAFKA_PRODUCER}, &host, error));
    rd_kafka_mock_cluster_t *broker = rd_kafka_mock_cluster_new(host, 1);
    ac_status status = broker ? AC_OK : ac_fail(error, AC_FATAL, "could not start the in-process broker");
    if (broker) {
        static const ac_pair properties[] = {{"allow.auto.create.topics", "true"}};
        settings->kafka_brokers = rd_kafka_mock_cluster_bootstraps(broker);
        settings->kafka_properties = (ac_pairs){properties, AC_COUNT(properties)};
        status = sidecar_run(settings, explain, error);
        rd_kafka_mock_cluster_destroy(broker);
    }
    ac_kafka_close(host);
    return status;
}

static int dev(const invocation *call, ac_error *error) {
    sidecar_hold_signals();
    dev_postgres postgres;
    ac_status status = dev_postgres_start(&postgres, (int)((const options *)call->options)->port, error);
    /* Whatever names real servers is dropped. */
    config settings = *call->settings;
    settings.source = settings.source ? settings.source : "dev";
    settings.database_url = (ac_secret){.value = postgres.url};
    settings.database_password = settings.kafka_password = settings.replica_urls = (ac_secret){0};
    settings.kafka_key_password = (ac_secret){0};
    settings.kafka_token_file = settings.oidc_token_url = NULL;
    char token[33];
    ac_random_hex(sizeof token / 2, token);
    settings.admin_token = (ac_secret){.value = token};
    settings.delivery = DELIVERY_AT_LEAST_ONCE;
    if (status == AC_OK)
        status = run_with_broker(&settings, error);
    dev_postgres_stop(&postgres);
    return status == AC_OK ? EXIT_OK : EXIT_FAILED;
}

const command dev_command = {
    .name = "dev",
    .summary = "Run a sidecar with a throwaway PostgreSQL and an in-process broker.",
    .examples = "aftercommit dev\naftercommit dev --source orders --port 5433",
    .options = {flags, AC_COUNT(flags), sizeof(options)},
    .run = dev,
};
