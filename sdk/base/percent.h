/* Percent-encoding. */
#pragma once

#include "aftercommit/common.h"
#include "base/buffer.h"

/* Appends `bytes`, writing as %XX those that are not printable ASCII, '%' itself, and those in `also`. */
void ac_percent_encode(ac_buffer *text, ac_bytes bytes, const char *also);
/* Decodes in place. False, leaving `text` garbled, for a stray '%' or a result that is not UTF-8 text. */
bool ac_percent_decode(char *text);
