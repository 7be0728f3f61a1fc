/* Reads the topics from their start as a read_committed consumer, until it has every event and nothing more.
 * With `lazy` it fetches in large steps, to take little CPU from what it watches. */
#include <stdio.h>

#include "kafka/client.h"
#include "tally.h"

static rd_kafka_t *open_consumer(const workload *work, int64_t partitions) {
    bool lazy = option_int("lazy", 0);
    const ac_pair properties[] = {{"group.id", "bench-verify"},
                                  {"enable.auto.commit", "false"},
                                  {"isolation.level", "read_committed"},
                                  {"fetch.min.bytes", lazy ? "1000000" : "1"},
                                  {"fetch.wait.max.ms", "100"},
                                  {"fetch.error.backoff.ms", "10"},
                                  /* A full queue would stop fetching for a second. */
                                  {"queued.min.messages", "10000000"},
                                  {"queued.max.messages.kbytes", "2000000"},
                                  {0}};
    rd_kafka_t *client;
    ac_error error;
    must(ac_kafka_open(&(ac_kafka_options){.brokers = option_text("brokers", NULL)},
                       &(ac_kafka_role){.type = RD_KAFKA_CONSUMER, .fixed = properties}, &client, &error),
         &error);
    rd_kafka_topic_partition_list_t *all = rd_kafka_topic_partition_list_new(0);
    for (int64_t i = 0; i < work->topics * partitions; i++) {
        char topic[NAME_SIZE];
        workload_topic(work, i / partitions, topic);
        rd_kafka_topic_partition_list_add(all, topic, (int32_t)(i % partitions))->offset = 0;
    }
    rd_kafka_assign(client, all);
    rd_kafka_topic_partition_list_destroy(all);
    return client;
}

static bool take(rd_kafka_t *client, tally *count, int64_t partitions, int timeout_ms) {
    rd_kafka_message_t *record = rd_kafka_consumer_poll(client, timeout_ms);
    if (!record)
        return false;
    if (record->err)
        die("could not consume: %s", rd_kafka_message_errstr(record));
    ac_bytes payload = {record->payload, record->len};
    tally_add(count, tally_number(payload) % count->work.topics * partitions + record->partition,
              rd_kafka_topic_name(record->rkt), (ac_bytes){record->key, record->key_len}, payload);
    rd_kafka_message_destroy(record);
    return true;
}

void verify_command(void) {
    int64_t partitions = option_int("partitions", 1);
    tally count = tally_open(option_int("topics", 1) * partitions);
    rd_kafka_t *client = open_consumer(&count.work, partitions);
    for (bool complete = false; take(client, &count, partitions, 250) || !complete;)
        complete = tally_is_complete(&count);
    tally_report(&count);
    rd_kafka_consumer_close(client);
    ac_kafka_close(client);
}
