#include "base/percent.h"

#include <string.h>

void ac_percent_encode(ac_buffer *text, ac_bytes bytes, const char *also) {
    ac_buffer_add_text(text, "");
    const unsigned char *data = bytes.data;
    for (size_t i = 0; i < bytes.size; i++) {
        if (data[i] < ' ' || data[i] > '~' || data[i] == '%' || strchr(also, data[i]))
            ac_buffer_printf(text, "%%%02X", data[i]);
        else
            ac_buffer_add(text, &data[i], 1);
    }
}
