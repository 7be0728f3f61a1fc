/* Reading base64, in the standard or the URL alphabet, padded or not. */
#pragma once

#include "base/buffer.h"

/* Appends the bytes to `decoded`, which the caller frees whatever the outcome. */
bool base64_decode(const char *text, ac_buffer *decoded);
