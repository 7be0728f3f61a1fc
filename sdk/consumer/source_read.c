/* Fetching records, and knowing how many are left. */
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "consumer/source_state.h"
#include "kafka/client.h"

enum {
    LOOKUP_MS = 5000,
    SURVEY_MS = 250,
    SURVEY_EVERY_MS = 3000,
    MAX_READ = 20000,
    /* A queue this long may have reached its limits. */
    FULL_RECORDS = 15000,
    FULL_BYTES = 6 << 20,
};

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
        ac_source_complain(source, &error);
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
            ac_source_complain_of(source, message);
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
