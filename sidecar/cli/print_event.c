#include "cli/print_event.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cli/print.h"
#include "operate/json.h"

static void add_field(ac_buffer *line, const json_t *event, const char *name) {
    if (json_text_at(event, name))
        ac_buffer_printf(line, "  %s=%s", name, json_text_at(event, name));
}

static void add_heading(ac_buffer *line, const json_t *event) {
    static const char *const fields[] = {"type", "key", "key_hex", "subject", "id", "replay", "resend"};
    ac_buffer_printf(line, "%s  %s", print_time(json_text_at(event, "at")).text,
                     json_shown_at(event, "topic"));
    for (size_t i = 0; i < AC_COUNT(fields); i++)
        add_field(line, event, fields[i]);
}

static void add_payload(ac_buffer *line, const json_t *event) {
    if (json_text_at(event, "payload_hex"))
        ac_buffer_printf(line, "0x%s", json_text_at(event, "payload_hex"));
    else
        ac_buffer_add_text(line, json_at(event, "size") ? json_shown_at(event, "payload") : "(tombstone)");
    if (json_flag_at(event, "truncated"))
        ac_buffer_printf(line, "... (%" PRId64 " bytes)", json_int_at(event, "size"));
}

void print_event_line(const json_t *event) {
    ac_buffer line = {0};
    add_heading(&line, event);
    if (json_at(event, "headers")) {
        ac_buffer_add_text(&line, "  ");
        add_payload(&line, event);
    }
    print_line("%s", line.data);
    ac_buffer_free(&line);
}

static void print_step(const json_t *step) {
    ac_buffer line = {0};
    ac_buffer_printf(&line, "  %-24s  %s", print_time(json_text_at(step, "at")).text,
                     json_shown_at(step, "step"));
    if (json_at(step, "subscription"))
        ac_buffer_printf(&line, " in %s (partition %" PRId64 ", offset %" PRId64 ", attempts %" PRId64 ")",
                         json_shown_at(step, "subscription"), json_int_at(step, "partition"),
                         json_int_at(step, "offset"), json_int_at(step, "attempts"));
    if (json_at(step, "detail"))
        ac_buffer_printf(&line, ": %s", json_shown_at(step, "detail"));
    print_line("%s", line.data);
    ac_buffer_free(&line);
}

static void print_parking(const json_t *event) {
    const char *subscription = json_text_at(event, "subscription");
    print_line("  %s in %s since %s, after %" PRId64 " attempts (--ref %s)", json_shown_at(event, "state"),
               subscription ? subscription : "the relay", print_time(json_text_at(event, "parked_at")).text,
               json_int_at(event, "attempts"), json_shown_at(event, "ref"));
    if (json_at(event, "error"))
        print_line("  why: %s", json_shown_at(event, "error"));
    if (json_at(event, "retry_at"))
        print_line("  next try: %s", print_time(json_text_at(event, "retry_at")).text);
}

static void print_event(const json_t *event) {
    ac_buffer line = {0};
    add_heading(&line, event);
    print_line("%s", line.data);
    if (json_at(event, "ref"))
        print_parking(event);
    const json_t *story = json_at(event, "story");
    for (size_t i = 0; i < json_array_size(story); i++)
        print_step(json_array_get(story, i));
    json_t *headers = json_at(event, "headers");
    for (void *at = json_object_iter(headers); at; at = json_object_iter_next(headers, at)) {
        const char *value = json_string_value(json_object_iter_value(at));
        print_line("  header %s: %s", json_object_iter_key(at), value ? value : "(null)");
    }
    if (headers) {
        line.size = 0;
        add_payload(&line, event);
        print_line("  payload: %s", line.data);
    }
    ac_buffer_free(&line);
}

void print_events(const json_t *answer) {
    const json_t *events = json_at(answer, "events");
    for (size_t i = 0; i < json_array_size(events); i++) {
        printf("%s", i ? "\n" : "");
        print_event(json_array_get(events, i));
    }
}
