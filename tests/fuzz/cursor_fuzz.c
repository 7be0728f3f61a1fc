/* The cursor, and the commit token made from it. */
#include "relay/cursor.h"

#include <fnmatch.h>

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    cursor mark;
    if (!cursor_decode((ac_bytes){data, size}, &mark))
        return 0;
    char *text = cursor_encode(&mark);
    cursor again;
    MUST(cursor_decode(ac_text_bytes(text), &again));
    char *text_again = cursor_encode(&again);
    MUST(strcmp(text, text_again) == 0 && !position_is_after(&mark.at, &again.at));
    char token[TOKEN_SIZE];
    token_format(mark.outbox, mark.at.last.batch, mark.at.batch_id, token);
    MUST(fnmatch("+([0-9a-f]).+([0-9]).+([0-9a-f])", token, FNM_EXTMATCH) == 0);
    MUST(strcmp(strrchr(token, '.') + 1, mark.at.batch_id) == 0);
    free(text);
    free(text_again);
    return 0;
}
