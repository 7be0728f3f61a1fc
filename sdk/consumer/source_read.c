/* Fetching records, and knowing how many are left. */
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "consumer/source_state.h"

enum {
    SURVEY_MS = 250,
    SURVEY_EVERY_MS = 3000,
    MAX_READ = 20000,
    /* A queue that held this much may have reached the limits in source.c. */
    FULL_RECORDS = 3000,
    FULL_BYTES = 2000000,
};

static void start_over(const ac_source *source, ac_track *track, const char *finding) {
    if (track->read_offset >= 0)
        ac_log(AC_LOG_WARNING,
               "subscription \"%s\": the position %" PRId64 " in partition %" PRId32
               " of topic \"%s\" %s; going on from the oldest record",
               source->consumer->plan.options.name, track->read_offset, track->partition, track->topic,
               finding);
    ac_track_start_over(track);
}

/* The message's event, if it is the next to be handled. */
static ac_event *take(ac_source *source, ac_track *track, const rd_kafka_message_t *message) {
    ac_event *event = ac_event_decode(message);
    if (event) {
        source->taken_bytes += message->len;
        ac_record_kind kind = ac_track_meet(track, event);
        if (kind == AC_RECORD_NEXT)
            return event;
        if (kind == AC_RECORD_FOREIGN)
            start_over(source, track,
                       "is among other records than before, because the topic was made anew or cut short");
        ac_event_free(event);
    } else if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        ac_track_reach_end(track, message->offset);
    } else if (message->err != RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET) {
        ac_source_complain_of(source, message);
    } else if (ac_track_miss(track)) {
        start_over(source, track,
                   "does not exist, because records expired unread or the topic was made anew");
    }
    return NULL;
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
    rd_kafka_topic_partition_list_t *ends = ac_source_list(tenure, RD_KAFKA_OFFSET_END);
    rd_kafka_offsets_for_times(source->client, ends, SURVEY_MS);
    for (size_t i = 0; i < tenure->track_count; i++)
        tenure->tracks[i].end_offset =
            AC_MAX(tenure->tracks[i].end_offset, ac_source_offset_in(ends, &tenure->tracks[i]));
    rd_kafka_topic_partition_list_destroy(ends);
    source->surveyed_ms = ac_now_ms();
}

/* Once its queue was full, librdkafka looks at it again only after a second, or when it has a request to
 * send. */
static void keep_fetching(ac_source *source, ac_tenure *tenure, size_t just_taken) {
    size_t length = rd_kafka_queue_length(source->records);
    source->peak = AC_MAX(source->peak, length + just_taken);
    bool was_full =
        (source->peak >= FULL_RECORDS && length <= source->peak / 2) || source->taken_bytes >= FULL_BYTES;
    if (was_full || !length)
        source->peak = source->taken_bytes = 0;
    if (was_full)
        survey(source, tenure);
}

size_t ac_source_read(ac_source *source, ac_tenure *tenure, ac_room room, ac_items *items) {
    if (!tenure->track_count)
        return 0;
    source->peak = AC_MAX(source->peak, rd_kafka_queue_length(source->records));
    size_t count = 0;
    size_t filtered = 0;
    size_t place = 0;
    size_t bytes = 0;
    bool astray = false;
    rd_kafka_message_t *message;
    for (; items->count < room.count && bytes < room.bytes && count < MAX_READ &&
           (message = rd_kafka_consume_queue(source->records, 0));
         count++) {
        ac_track *track = find_track(tenure, message, &place);
        ac_event *event = track ? take(source, track, message) : NULL;
        astray |= track && track->astray;
        rd_kafka_message_destroy(message);
        if (event && ac_plan_wants_type(&source->consumer->plan, event->type)) {
            ac_items_add(items, ac_item_new(event, place, track->position));
            bytes += ac_item_size(items->at[items->count - 1]);
        } else if (event) {
            ac_event_free(event);
            filtered++;
        }
    }
    if (astray)
        ac_source_redirect(source, tenure);
    keep_fetching(source, tenure, count);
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
