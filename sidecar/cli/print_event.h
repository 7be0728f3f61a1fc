/* Events as text. */
#pragma once

#include <jansson.h>

/* One line: time, topic, type, key and id, and the payload if the event has it. */
void print_event_line(const json_t *event);
/* All that is known of it, a line each. */
void print_event(const json_t *event);
