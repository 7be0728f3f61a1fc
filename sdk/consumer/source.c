#include "consumer/source.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "kafka/client.h"

enum {
    JOIN_PATIENCE_MS = 15000, /* Out of the group for this long is trouble... */
    REOPEN_MS = 60000,        /* ...and for this long calls for a new client, which reads its secrets anew. */
    ERROR_MEMORY_MS = 10000,
    CLOSE_MS = 3000,
    LOOKUP_MS = 5000,
    SURVEY_MS = 250,
    SURVEY_EVERY_MS = 3000,
    MAX_READ = 20000,
    /* A queue this long may have reached its limits below. */
    FULL_RECORDS = 15000,
    FULL_BYTES = 6 << 20,
};

struct ac_source {
    ac_consumer *consumer;
    rd_kafka_t *client;
    rd_kafka_queue_t *events;
    rd_kafka_queue_t *records;
    rd_kafka_topic_partition_list_t *assigned; /* NULL while out of the group. */
    bool changed;
    bool revoking;
    bool closing;
    int64_t opened_ms;
    int64_t left_ms;
    int64_t failed_ms;
    int64_t surveyed_ms;
    size_t peak;
    size_t record_bytes;
};

static const ac_pair defaults[] = {
    {"session.timeout.ms", "10000"},
    {"heartbeat.interval.ms", "500"},
    {"topic.metadata.refresh.interval.ms", "3000"}, /* How soon a new topic or partition is noticed. */
    {"metadata.max.age.ms", "900000"},
    {"queued.min.messages", "30000"},
    {"queued.max.messages.kbytes", "12288"},
    {"fetch.max.bytes", "2097152"},
    {"fetch.wait.max.ms", "100"},
    {"fetch.error.backoff.ms", "100"},
    {0},
};

static void set_assigned(ac_source *source, const rd_kafka_topic_partition_list_t *partitions) {
    if (source->assigned) {
        rd_kafka_topic_partition_list_destroy(source->assigned);
        source->left_ms = ac_now_ms();
    }
    source->assigned = partitions ? rd_kafka_topic_partition_list_copy(partitions) : NULL;
    source->changed = true;
}

static void fetch_nothing(rd_kafka_t *client) {
    rd_kafka_topic_partition_list_t *none = rd_kafka_topic_partition_list_new(0);
    rd_kafka_assign(client, none);
    rd_kafka_topic_partition_list_destroy(none);
}

static void on_rebalance(rd_kafka_t *client, rd_kafka_resp_err_t change,
                         rd_kafka_topic_partition_list_t *partitions, void *opaque) {
    (void)opaque;
    ac_source *source = ac_kafka_context(client);
    bool gained = change == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
    set_assigned(source, gained ? partitions : NULL);
    source->revoking = !gained && !source->closing;
    if (gained)
        fetch_nothing(client); /* Until the database has given the positions. */
    else if (source->closing)
        rd_kafka_assign(client, NULL);
}

static void configure(rd_kafka_conf_t *conf) {
    rd_kafka_conf_set_rebalance_cb(conf, on_rebalance);
}

static rd_kafka_queue_t *with_doorbell(const ac_source *source, rd_kafka_queue_t *queue) {
    const uint64_t one = 1;
    rd_kafka_queue_io_event_enable(queue, source->consumer->doorbell, &one, sizeof one);
    return queue;
}

static ac_status open_client(ac_source *source, ac_error *error) {
    const ac_plan *plan = &source->consumer->plan;
    const ac_pair fixed[] = {
        {"group.id", plan->options.group},     {"partition.assignment.strategy", "range,roundrobin"},
        {"isolation.level", "read_committed"}, {"enable.auto.commit", "false"},
        {"enable.auto.offset.store", "false"}, {"enable.partition.eof", "true"},
        {"auto.offset.reset", "error"},        {0},
    };
    ac_kafka_role role = {RD_KAFKA_CONSUMER, defaults, fixed, configure, source};
    source->opened_ms = ac_now_ms();
    AC_TRY(ac_kafka_open(&plan->options.kafka, &role, &source->client, error));
    rd_kafka_poll_set_consumer(source->client);
    source->events = with_doorbell(source, rd_kafka_queue_get_consumer(source->client));
    source->records = with_doorbell(source, rd_kafka_queue_new(source->client));
    rd_kafka_topic_partition_list_t *topics = rd_kafka_topic_partition_list_new(0);
    for (size_t i = 0; i < plan->topics.count; i++)
        rd_kafka_topic_partition_list_add(topics, plan->topics.at[i], RD_KAFKA_PARTITION_UA);
    rd_kafka_resp_err_t code = rd_kafka_subscribe(source->client, topics);
    rd_kafka_topic_partition_list_destroy(topics);
    return code ? ac_fail(error, AC_FATAL, "could not subscribe: %s", rd_kafka_err2str(code)) : AC_OK;
}

static void close_client(ac_source *source) {
    if (!source->client)
        return;
    ac_source_let_go(source);
    source->closing = true;
    rd_kafka_error_t *refusal = rd_kafka_consumer_close_queue(source->client, source->events);
    for (int64_t deadline_ms = ac_now_ms() + CLOSE_MS;
         !refusal && !rd_kafka_consumer_closed(source->client) && ac_left_ms(deadline_ms);) {
        rd_kafka_message_t *message = rd_kafka_consume_queue(source->events, 10);
        if (message)
            rd_kafka_message_destroy(message);
    }
    rd_kafka_error_destroy(refusal);
    rd_kafka_queue_io_event_enable(source->events, -1, NULL, 0);
    rd_kafka_queue_io_event_enable(source->records, -1, NULL, 0);
    rd_kafka_queue_destroy(source->records);
    rd_kafka_queue_destroy(source->events);
    ac_kafka_close(source->client);
    source->client = NULL;
    source->closing = false;
    set_assigned(source, NULL);
}

ac_status ac_source_new(ac_consumer *consumer, ac_source **source, ac_error *error) {
    *source = ac_alloc(1, sizeof **source);
    **source = (ac_source){.consumer = consumer, .left_ms = ac_now_ms()};
    return open_client(*source, error);
}

void ac_source_free(ac_source *source) {
    close_client(source);
    free(source);
}

static void complain(ac_source *source, const ac_error *error) {
    source->failed_ms = ac_now_ms();
    ac_engine_trouble(source->consumer, AC_TROUBLE_KAFKA, error);
}

static void complain_of(ac_source *source, const rd_kafka_message_t *message) {
    ac_error error;
    ac_fail(&error, AC_RETRY, "could not read from Kafka: %s", rd_kafka_message_errstr(message));
    complain(source, &error);
}

static bool needs_new_client(const ac_source *source) {
    if (source->client && ac_kafka_is_stale(source->client))
        return true;
    if (source->client && rd_kafka_fatal_error(source->client, NULL, 0))
        return ac_now_ms() - source->opened_ms > JOIN_PATIENCE_MS;
    return !source->assigned && ac_now_ms() - AC_MAX(source->left_ms, source->opened_ms) > REOPEN_MS;
}

/* Out of the group, the last complaint stands: it is not repeated, and most likely is the cause. */
static void watch_membership(ac_source *source) {
    ac_error error;
    bool explained = source->failed_ms >= source->left_ms;
    if (source->assigned && source->failed_ms &&
        (ac_now_ms() - source->failed_ms > ERROR_MEMORY_MS || source->changed)) {
        source->failed_ms = 0;
        ac_engine_trouble(source->consumer, AC_TROUBLE_KAFKA, NULL);
    } else if (!source->assigned && !explained && ac_now_ms() - source->left_ms > JOIN_PATIENCE_MS) {
        ac_kafka_fail(source->client, RD_KAFKA_RESP_ERR__TIMED_OUT, &error);
        ac_wrap(&error, "could not join the Kafka group \"%s\"", source->consumer->plan.options.group);
        complain(source, &error);
    }
}

bool ac_source_poll(ac_source *source) {
    if (!source->client)
        return needs_new_client(source);
    for (rd_kafka_message_t *message; (message = rd_kafka_consumer_poll(source->client, 0));) {
        complain_of(source, message);
        rd_kafka_message_destroy(message);
    }
    watch_membership(source);
    return source->changed || needs_new_client(source);
}

int64_t ac_source_patience_ms(const ac_source *source) {
    char text[24] = "0";
    if (source->client)
        rd_kafka_conf_get(rd_kafka_conf(source->client), "max.poll.interval.ms", text,
                          &(size_t){sizeof text});
    return strtoll(text, NULL, 10);
}

void ac_source_let_go(ac_source *source) {
    if (source->revoking)
        rd_kafka_assign(source->client, NULL);
    source->revoking = false;
}

void ac_source_assignment(ac_source *source, ac_tenure *tenure, char **cluster) {
    if (needs_new_client(source)) {
        ac_error error;
        close_client(source);
        if (open_client(source, &error) != AC_OK)
            complain(source, &error);
    }
    source->changed = false;
    tenure->track_count = source->assigned ? source->assigned->cnt : 0;
    tenure->tracks = ac_alloc(tenure->track_count, sizeof(ac_track));
    for (size_t i = 0; i < tenure->track_count; i++) {
        const rd_kafka_topic_partition_t *given = &source->assigned->elems[i];
        tenure->tracks[i] = (ac_track){.topic = ac_strdup(given->topic),
                                       .partition = given->partition,
                                       .end_offset = -1,
                                       .committed_offset = -1};
    }
    char *id = source->assigned ? rd_kafka_clusterid(source->client, 0) : NULL;
    *cluster = ac_strdup(id);
    if (id)
        rd_kafka_mem_free(source->client, id);
}

static rd_kafka_topic_partition_list_t *list_tracks(const ac_tenure *tenure, int64_t offset) {
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new((int)tenure->track_count);
    for (size_t i = 0; i < tenure->track_count; i++)
        rd_kafka_topic_partition_list_add(list, tenure->tracks[i].topic, tenure->tracks[i].partition)
            ->offset = offset;
    return list;
}

/* Negative if Kafka did not say, or has no record that late. */
static int64_t offset_in(rd_kafka_topic_partition_list_t *list, const ac_track *track) {
    const rd_kafka_topic_partition_t *found =
        rd_kafka_topic_partition_list_find(list, track->topic, track->partition);
    return found && !found->err ? found->offset : -1;
}

/* The ends are asked first, so that a record which comes between the two questions is not passed over. */
static ac_status find_time(ac_source *source, ac_tenure *tenure, int64_t time_ms, ac_error *error) {
    rd_kafka_topic_partition_list_t *ends = list_tracks(tenure, RD_KAFKA_OFFSET_END);
    rd_kafka_topic_partition_list_t *firsts = list_tracks(tenure, time_ms);
    rd_kafka_resp_err_t code = rd_kafka_offsets_for_times(source->client, ends, LOOKUP_MS);
    if (!code)
        code = rd_kafka_offsets_for_times(source->client, firsts, LOOKUP_MS);
    for (int i = 0; !code && i < ends->cnt; i++)
        code = ends->elems[i].err ? ends->elems[i].err : firsts->elems[i].err;
    for (size_t i = 0; !code && i < tenure->track_count; i++) {
        ac_track *track = &tenure->tracks[i];
        int64_t first = offset_in(firsts, track);
        if (track->read_offset < 0)
            track->read_offset = first >= 0 ? first : offset_in(ends, track);
    }
    rd_kafka_topic_partition_list_destroy(ends);
    rd_kafka_topic_partition_list_destroy(firsts);
    if (!code)
        return AC_OK;
    ac_kafka_fail(source->client, code, error);
    return ac_wrap(error, "could not find where to start");
}

static void forward_queues(ac_source *source, const ac_tenure *tenure) {
    for (size_t i = 0; i < tenure->track_count; i++) {
        const ac_track *track = &tenure->tracks[i];
        rd_kafka_queue_t *queue =
            rd_kafka_queue_get_partition(source->client, track->topic, track->partition);
        rd_kafka_queue_forward(queue, source->records);
        rd_kafka_queue_destroy(queue);
    }
}

/* A negative read_offset is one of librdkafka's names for an offset.
 *
 * librdkafka drops its interest in a partition that is in two assignments in a row, so there is an empty one
 * in between. Stopping a partition undoes its forwarding, at some time before the next assignment returns. */
static ac_status fetch(ac_source *source, const ac_tenure *tenure, ac_error *error) {
    rd_kafka_topic_partition_list_t *list = list_tracks(tenure, 0);
    for (size_t i = 0; i < tenure->track_count; i++)
        list->elems[i].offset = tenure->tracks[i].read_offset;
    fetch_nothing(source->client);
    forward_queues(source, tenure);
    rd_kafka_resp_err_t code = rd_kafka_assign(source->client, list);
    forward_queues(source, tenure);
    rd_kafka_topic_partition_list_destroy(list);
    return code ? ac_fail(error, AC_RETRY, "could not fetch from Kafka: %s", rd_kafka_err2str(code)) : AC_OK;
}

ac_status ac_source_start(ac_source *source, ac_tenure *tenure, int64_t created_ms, ac_error *error) {
    ac_start start = source->consumer->plan.options.start;
    bool any_new = false;
    for (size_t i = 0; i < tenure->track_count; i++) {
        if (tenure->tracks[i].read_offset >= 0)
            continue;
        any_new = true;
        tenure->tracks[i].read_offset =
            start == AC_START_COMMITTED ? RD_KAFKA_OFFSET_STORED : RD_KAFKA_OFFSET_BEGINNING;
    }
    if (any_new && start == AC_START_LATEST)
        AC_TRY(find_time(source, tenure, created_ms, error));
    return tenure->track_count ? fetch(source, tenure, error) : AC_OK;
}

/* Kafka does not have the position. Claims make up for whatever is read twice. */
static void start_over(ac_source *source, ac_tenure *tenure, ac_track *track) {
    if (track->read_offset >= 0)
        ac_log(AC_LOG_WARNING,
               "subscription \"%s\": partition %" PRId32 " of topic \"%s\" has no offset %" PRId64
               ", because records expired unread or the topic was made anew; going on from its oldest record",
               source->consumer->plan.options.name, track->partition, track->topic, track->read_offset);
    track->read_offset = RD_KAFKA_OFFSET_BEGINNING;
    track->inherited_offset = 0;
    track->end_offset = -1;
    ac_error error;
    if (fetch(source, tenure, &error) != AC_OK)
        complain(source, &error);
}

/* Records come in stretches from one partition, so the search begins at the last one found. */
static ac_track *find_track(ac_tenure *tenure, const rd_kafka_message_t *message, size_t *place) {
    for (size_t i = 0; message->rkt && i < tenure->track_count; i++) {
        ac_track *track = &tenure->tracks[(*place + i) % tenure->track_count];
        if (track->partition == message->partition &&
            strcmp(track->topic, rd_kafka_topic_name(message->rkt)) == 0) {
            *place = track - tenure->tracks;
            return track;
        }
    }
    return NULL;
}

/* Fetching may have stopped, so the ends that came with the last records are stale. */
static void survey(ac_source *source, ac_tenure *tenure) {
    rd_kafka_topic_partition_list_t *ends = list_tracks(tenure, RD_KAFKA_OFFSET_END);
    rd_kafka_offsets_for_times(source->client, ends, SURVEY_MS);
    for (size_t i = 0; i < tenure->track_count; i++)
        tenure->tracks[i].end_offset =
            AC_MAX(tenure->tracks[i].end_offset, offset_in(ends, &tenure->tracks[i]));
    rd_kafka_topic_partition_list_destroy(ends);
    source->surveyed_ms = ac_now_ms();
}

/* Once its queue was full, librdkafka looks at it again only after a second, or when it has a request to
 * send. */
static void keep_fetching(ac_source *source, ac_tenure *tenure) {
    size_t length = rd_kafka_queue_length(source->records);
    source->peak = AC_MAX(source->peak, length);
    if (length <= source->peak / 2 &&
        (source->peak >= FULL_RECORDS || source->peak * source->record_bytes >= FULL_BYTES)) {
        source->peak = 0;
        survey(source, tenure);
    }
}

size_t ac_source_read(ac_source *source, ac_tenure *tenure, ac_room room, ac_items *items) {
    if (!tenure->track_count)
        return 0;
    source->peak = AC_MAX(source->peak, rd_kafka_queue_length(source->records));
    size_t filtered = 0;
    size_t place = 0;
    size_t bytes = 0;
    rd_kafka_message_t *message;
    while (items->count < room.count && bytes < room.bytes && filtered < MAX_READ &&
           (message = rd_kafka_consume_queue(source->records, 0))) {
        ac_track *track = find_track(tenure, message, &place);
        ac_event *event = track ? ac_event_decode(message) : NULL;
        if (event) {
            track->read_offset = message->offset + 1;
            source->record_bytes = (7 * source->record_bytes + message->len) / 8;
        } else if (track && message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
            track->read_offset = message->offset; /* Past the markers of transactions. */
        } else if (track && message->err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET) {
            start_over(source, tenure, track);
        } else if (track) {
            complain_of(source, message);
        }
        rd_kafka_message_destroy(message);
        if (event && ac_plan_wants_type(&source->consumer->plan, event->type)) {
            ac_items_add(items, ac_item_new(event, place, track->position));
            bytes += ac_item_size(items->at[items->count - 1]);
        } else if (event) {
            ac_event_free(event);
            filtered++;
        }
    }
    keep_fetching(source, tenure);
    return filtered;
}

bool ac_source_has_more(ac_source *source) {
    return source->assigned && source->assigned->cnt && rd_kafka_queue_length(source->records);
}

void ac_source_measure(ac_source *source, ac_tenure *tenure) {
    if (tenure->track_count && ac_source_has_more(source) &&
        ac_now_ms() - source->surveyed_ms > SURVEY_EVERY_MS)
        survey(source, tenure);
    for (size_t i = 0; i < tenure->track_count; i++) {
        ac_track *track = &tenure->tracks[i];
        int64_t low;
        int64_t high = -1;
        rd_kafka_get_watermark_offsets(source->client, track->topic, track->partition, &low, &high);
        track->end_offset = AC_MAX(track->end_offset, high);
    }
}

void ac_source_commit(ac_source *source, ac_tenure *tenure) {
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(0);
    for (size_t i = 0; i < tenure->track_count; i++) {
        ac_track *track = &tenure->tracks[i];
        if (track->next_offset >= 0 && track->next_offset != track->committed_offset)
            rd_kafka_topic_partition_list_add(list, track->topic, track->partition)->offset =
                track->next_offset;
        track->committed_offset = track->next_offset;
    }
    if (list->cnt)
        rd_kafka_commit(source->client, list, 1);
    rd_kafka_topic_partition_list_destroy(list);
}
