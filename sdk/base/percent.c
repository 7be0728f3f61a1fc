#include "base/percent.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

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

bool ac_percent_decode(char *text) {
    char *to = text;
    for (const char *from = text; *from; from++, to++) {
        *to = *from;
        if (*from != '%')
            continue;
        if (!isxdigit((unsigned char)from[1]) || !isxdigit((unsigned char)from[2]))
            return false;
        *to = (char)strtol((char[]){from[1], from[2], '\0'}, NULL, 16);
        from += 2;
    }
    *to = '\0';
    return ac_utf8_valid(text, to - text);
}
