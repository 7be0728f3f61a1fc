/* Telling Kafka where in each partition to send from. */
#include "base/clock.h"
#include "consumer/source_state.h"
#include "kafka/client.h"

enum { LOOKUP_MS = 5000 };

rd_kafka_topic_partition_list_t *ac_source_list(const ac_tenure *tenure, int64_t offset) {
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new((int)tenure->track_count);
    for (size_t i = 0; i < tenure->track_count; i++)
        rd_kafka_topic_partition_list_add(list, tenure->tracks[i].topic, tenure->tracks[i].partition)
            ->offset = offset;
    return list;
}

int64_t ac_source_offset_in(rd_kafka_topic_partition_list_t *list, const ac_track *track) {
    const rd_kafka_topic_partition_t *found =
        rd_kafka_topic_partition_list_find(list, track->topic, track->partition);
    return found && !found->err ? found->offset : -1;
}

/* Turns the times in `list` into offsets. */
static ac_status look_up(ac_source *source, rd_kafka_topic_partition_list_t *list, ac_error *error) {
    rd_kafka_resp_err_t code = rd_kafka_offsets_for_times(source->client, list, LOOKUP_MS);
    for (int i = 0; !code && i < list->cnt; i++)
        code = list->elems[i].err;
    if (!code)
        return AC_OK;
    ac_kafka_fail(source->client, code, error);
    return ac_wrap(error, "could not find where to start");
}

/* The ends are asked first, so that a record which comes between the two questions is not passed over. */
static ac_status find_time(ac_source *source, ac_tenure *tenure, int64_t time_ms, ac_error *error) {
    rd_kafka_topic_partition_list_t *ends = ac_source_list(tenure, RD_KAFKA_OFFSET_END);
    rd_kafka_topic_partition_list_t *firsts = ac_source_list(tenure, time_ms);
    ac_status status = look_up(source, ends, error);
    if (status == AC_OK)
        status = look_up(source, firsts, error);
    for (size_t i = 0; status == AC_OK && i < tenure->track_count; i++) {
        ac_track *track = &tenure->tracks[i];
        int64_t first = ac_source_offset_in(firsts, track);
        if (track->read_offset < 0)
            track->read_offset = first >= 0 ? first : ac_source_offset_in(ends, track);
    }
    rd_kafka_topic_partition_list_destroy(ends);
    rd_kafka_topic_partition_list_destroy(firsts);
    return status;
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

/* librdkafka drops its interest in a partition that is in two assignments in a row, so there is an empty one
 * in between. Stopping a partition undoes its forwarding, at some time before the next assignment returns. */
static ac_status fetch(ac_source *source, ac_tenure *tenure, ac_error *error) {
    rd_kafka_topic_partition_list_t *list = ac_source_list(tenure, 0);
    for (size_t i = 0; i < tenure->track_count; i++) {
        list->elems[i].offset = ac_track_fetch_offset(&tenure->tracks[i]);
        tenure->tracks[i].astray = false;
    }
    ac_source_fetch_nothing(source->client);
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
        ac_track *track = &tenure->tracks[i];
        ac_track_doubt(track);
        if (track->read_offset >= 0)
            continue;
        any_new = true;
        track->read_offset = start == AC_START_COMMITTED ? RD_KAFKA_OFFSET_STORED : RD_KAFKA_OFFSET_BEGINNING;
        track->landmark =
            (ac_landmark){.offset = -1, .newest_ms = start == AC_START_EARLIEST ? 0 : ac_wall_us() / 1000};
    }
    if (any_new && start == AC_START_LATEST)
        AC_TRY(find_time(source, tenure, created_ms, error));
    return tenure->track_count ? fetch(source, tenure, error) : AC_OK;
}

/* Asks for all lost tracks at once. Those that get no answer look for their landmark again. */
static void search(ac_source *source, ac_tenure *tenure) {
    rd_kafka_topic_partition_list_t *newer = rd_kafka_topic_partition_list_new(0);
    for (size_t i = 0; i < tenure->track_count; i++) {
        const ac_track *track = &tenure->tracks[i];
        if (track->state == AC_TRACK_LOST)
            rd_kafka_topic_partition_list_add(newer, track->topic, track->partition)->offset =
                track->landmark.newest_ms + (track->landmark.newest_ms < INT64_MAX);
    }
    ac_error error;
    ac_status status = newer->cnt ? look_up(source, newer, &error) : AC_OK;
    if (status != AC_OK)
        ac_source_complain(source, &error);
    for (size_t i = 0; i < tenure->track_count; i++) {
        ac_track *track = &tenure->tracks[i];
        if (track->state == AC_TRACK_LOST && status == AC_OK)
            ac_track_search(track, ac_source_offset_in(newer, track));
        else if (track->state == AC_TRACK_LOST)
            ac_track_doubt(track);
    }
    rd_kafka_topic_partition_list_destroy(newer);
}

void ac_source_redirect(ac_source *source, ac_tenure *tenure) {
    search(source, tenure);
    ac_error error;
    if (fetch(source, tenure, &error) != AC_OK)
        ac_source_complain(source, &error);
}
