/* Events as text. */
#pragma once

#include <jansson.h>

/* One line: time, topic, type, key and id, and the payload if the event has it. */
void print_event_line(const json_t *event);
/* All that is known of each of the answer's events, a line for each fact. */
void print_events(const json_t *answer);
