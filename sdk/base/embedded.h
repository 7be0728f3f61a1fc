/* Files that the build compiles in; see cmake/Embed.cmake. */
#pragma once

#include <stddef.h>

/* Lists of these end with a NULL name. `data` is followed by a NUL that `size` does not count. */
typedef struct {
    const char *name;
    const char *data;
    size_t size;
} ac_embedded;
