#include "unit.h"

#include "consumer/events.h"
#include "consumer/track.h"

enum { LENGTH = 12 };

/* A partition. Every offset has a timestamp, but a gap has no record: it is a marker, or was compacted. */
typedef struct {
    int64_t start;
    int64_t end;
    int64_t timestamps[LENGTH];
    bool present[LENGTH];
} partition;

static ac_record_kind meet(ac_track *track, const partition *log, int64_t offset) {
    ac_event *event = unit_event("k", offset, UNIT_HEADERS("ce_id", "same"));
    event->timestamp_ms = log->timestamps[offset];
    ac_record_kind kind = ac_track_meet(track, event);
    ac_event_free(event);
    return kind;
}

static int64_t first_after(const partition *log, int64_t time_ms) {
    for (int64_t offset = log->start; offset < log->end; offset++)
        if (log->timestamps[offset] > time_ms)
            return offset;
    return -1;
}

/* Plays Kafka until the track is at the end, and gives a bit for each record that was handed on. */
static unsigned consume(ac_track *track, const partition *log) {
    unsigned handed = 0;
    int fetches = 0;
    do {
        assert_true(++fetches <= 5);
        if (track->state == AC_TRACK_LOST)
            ac_track_search(track, first_after(log, track->landmark.newest_ms));
        track->astray = false;
        int64_t offset = ac_track_fetch_offset(track);
        if (offset == RD_KAFKA_OFFSET_BEGINNING)
            offset = log->start;
        if ((offset < log->start || offset > log->end) && ac_track_miss(track))
            ac_track_start_over(track);
        for (offset = AC_MAX(offset, log->start); offset < log->end; offset++) {
            ac_record_kind kind = log->present[offset] ? meet(track, log, offset) : AC_RECORD_PASSED;
            if (kind == AC_RECORD_FOREIGN)
                ac_track_start_over(track);
            handed |= (unsigned)(kind == AC_RECORD_NEXT) << offset;
        }
        ac_track_reach_end(track, log->end);
    } while (track->astray);
    assert_int_equal(track->read_offset, log->end);
    return handed;
}

static unsigned records_from(const partition *log, int64_t offset) {
    unsigned records = 0;
    for (int i = 0; i < LENGTH; i++)
        records |= (unsigned)(log->present[i] && i >= AC_MAX(offset, log->start) && i < log->end) << i;
    return records;
}

static int64_t up_to(int64_t most) {
    static unsigned seed = 1;
    return unit_random(&seed, (int)most + 1);
}

/* Timestamps are in no order. */
static partition make_partition(int64_t earliest_ms) {
    partition log = {.end = up_to(LENGTH)};
    for (int i = 0; i < LENGTH; i++) {
        log.timestamps[i] = earliest_ms + up_to(9);
        log.present[i] = up_to(2);
    }
    return log;
}

/* An owner that read it all, and may have left some records unfinished. */
static ac_track leave_position(const partition *log) {
    ac_track track = {0};
    ac_track_start_over(&track);
    assert_int_equal(consume(&track, log), records_from(log, 0));
    int64_t unfinished = up_to(LENGTH);
    if (unfinished < log->end && log->present[unfinished])
        track.read_offset = unfinished;
    ac_track_doubt(&track);
    return track;
}

static void test_the_same_log_goes_on_from_the_position_whatever_was_cleaned(void **) {
    for (int round = 0; round < 20000; round++) {
        partition log = make_partition(100);
        ac_track track = leave_position(&log);
        log.end += up_to(LENGTH - log.end);
        log.start = up_to(1) ? 0 : up_to(log.end);
        for (int i = 0; i < LENGTH; i++)
            log.present[i] &= up_to(2) > 0;
        unsigned wanted = records_from(&log, track.read_offset);
        assert_int_equal(consume(&track, &log), wanted);
    }
}

static void test_a_log_that_was_made_anew_is_read_whole(void **) {
    for (int round = 0; round < 20000; round++) {
        partition former = make_partition(100);
        ac_track track = leave_position(&former);
        partition log = make_partition(200);
        log.start = up_to(1) ? 0 : up_to(log.end);
        assert_int_equal(consume(&track, &log), records_from(&log, 0));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_same_log_goes_on_from_the_position_whatever_was_cleaned),
        cmocka_unit_test(test_a_log_that_was_made_anew_is_read_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
