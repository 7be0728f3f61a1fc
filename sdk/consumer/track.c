#include "consumer/track.h"

static void redirect(ac_track *track, ac_track_state state) {
    track->state = state;
    track->astray = true;
}

void ac_track_doubt(ac_track *track) {
    track->state = track->read_offset > 0 ? AC_TRACK_AT_LANDMARK : AC_TRACK_TRUSTED;
    track->search_offset = track->landmark.offset >= 0 ? track->landmark.offset : track->read_offset;
}

int64_t ac_track_fetch_offset(const ac_track *track) {
    return track->state == AC_TRACK_TRUSTED ? track->read_offset : track->search_offset;
}

/* Between the landmark and the position there were only aborted records and the markers of transactions. */
static bool is_foreign(const ac_track *track, const ac_event *event) {
    const ac_landmark *landmark = &track->landmark;
    if (event->offset == landmark->offset)
        return ac_event_fingerprint(event) != landmark->fingerprint;
    return event->offset < track->read_offset &&
           (event->offset > landmark->offset || event->timestamp_ms > landmark->newest_ms);
}

ac_record_kind ac_track_meet(ac_track *track, const ac_event *event) {
    if (track->astray)
        return AC_RECORD_PASSED;
    if (track->state != AC_TRACK_TRUSTED && is_foreign(track, event))
        return AC_RECORD_FOREIGN;
    if (track->state == AC_TRACK_AT_LANDMARK) {
        if (event->offset != track->landmark.offset)
            redirect(track, AC_TRACK_LOST);
        else if (event->offset > track->read_offset)
            redirect(track, AC_TRACK_TRUSTED); /* The last owner had read ahead. */
        else
            track->state = AC_TRACK_SEARCHING;
    }
    if (track->astray)
        return AC_RECORD_PASSED;
    if (track->state == AC_TRACK_SEARCHING && event->offset < track->read_offset) {
        track->search_offset = event->offset + 1;
        return AC_RECORD_PASSED;
    }
    track->state = AC_TRACK_TRUSTED;
    track->read_offset = event->offset + 1;
    track->landmark = (ac_landmark){event->offset, ac_event_fingerprint(event),
                                    AC_MAX(track->landmark.newest_ms, event->timestamp_ms)};
    return AC_RECORD_NEXT;
}

bool ac_track_miss(ac_track *track) {
    if (track->astray)
        return false;
    if (track->state == AC_TRACK_TRUSTED)
        return true;
    redirect(track, track->state == AC_TRACK_AT_LANDMARK ? AC_TRACK_LOST : AC_TRACK_TRUSTED);
    return false;
}

void ac_track_reach_end(ac_track *track, int64_t offset) {
    if (track->astray)
        return;
    if (track->state == AC_TRACK_AT_LANDMARK) {
        redirect(track, AC_TRACK_LOST);
    } else if (track->state == AC_TRACK_SEARCHING && offset < track->read_offset) {
        redirect(track, AC_TRACK_TRUSTED); /* Kafka will say whether it has the position. */
    } else {
        track->state = AC_TRACK_TRUSTED;
        track->read_offset = offset; /* Past the markers of transactions. */
    }
}

/* The newer offset may be a marker's or an aborted record's, which proves nothing, so it is read from there.
 * Without a landmark the position only stood for the time when the subscription began, and moves back to
 * that. */
void ac_track_search(ac_track *track, int64_t newer_offset) {
    bool found = newer_offset >= 0 && newer_offset < track->read_offset;
    if (found && track->landmark.offset < 0)
        track->read_offset = newer_offset;
    track->search_offset = newer_offset;
    redirect(track, found && track->landmark.offset >= 0 ? AC_TRACK_SEARCHING : AC_TRACK_TRUSTED);
}

void ac_track_start_over(ac_track *track) {
    track->read_offset = RD_KAFKA_OFFSET_BEGINNING;
    track->inherited_offset = 0;
    track->end_offset = -1;
    track->landmark = (ac_landmark){.offset = -1};
    redirect(track, AC_TRACK_TRUSTED);
}
