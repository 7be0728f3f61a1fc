#include "rpc/guard.h"

#include <string.h>

static bool is_word_byte(char byte) {
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || (byte >= '0' && byte <= '9') ||
           byte == '_' || byte == '$' || (uint8_t)byte >= 0x80;
}

/* Block comments nest. */
static const char *after_comment(const char *at) {
    for (size_t depth = 0; *at;) {
        bool opens = at[0] == '/' && at[1] == '*';
        bool closes = at[0] == '*' && at[1] == '/';
        at += opens || closes ? 2 : 1;
        depth += opens;
        if (closes && --depth == 0)
            break;
    }
    return at;
}

/* Takes the next word off `*sql`. It is empty if something else comes first. */
static ac_bytes next_word(const char **sql) {
    const char *at = *sql;
    for (;;) {
        at += strspn(at, " \t\n\r\f\v(");
        if (at[0] == '-' && at[1] == '-')
            at += strcspn(at, "\n\r");
        else if (at[0] == '/' && at[1] == '*')
            at = after_comment(at);
        else
            break;
    }
    for (*sql = at; is_word_byte(**sql);)
        ++*sql;
    return (ac_bytes){at, *sql - at};
}

/* `words` are separated by single spaces. */
static bool is_among(ac_bytes word, const char *words) {
    for (size_t size; *words; words += size + (words[size] == ' ')) {
        size = strcspn(words, " ");
        if (size == word.size && strncasecmp(words, word.data, size) == 0)
            return true;
    }
    return false;
}

ac_status guard_check(const char *sql, ac_error *error) {
    if (strncmp(sql, "\xef\xbb\xbf", 3) == 0)
        return ac_fail(error, AC_REJECT, "the SQL begins with a byte order mark");
    ac_bytes word = next_word(&sql);
    if (is_among(word, "insert update select delete with merge values table call do lock truncate notify "
                       "refresh explain show create alter drop comment grant revoke analyze"))
        return AC_OK;
    if (is_among(word, "set")) {
        /* "SET local = 1" and "SET local.x = 1" name a setting, and would last. */
        ac_bytes scope = next_word(&sql);
        bool quoted = sql[strspn(sql, " \t\n\r")] == '"';
        ac_bytes name = next_word(&sql);
        if (is_among(scope, "local constraints") && (name.size || quoted) && !is_among(name, "to from"))
            return AC_OK;
        ac_fail(error, AC_REJECT, "SET would outlast the transaction");
        return ac_hint(error, "use SET LOCAL; the isolation level is a field of the request");
    }
    if (is_among(word, "begin start commit end rollback abort savepoint release")) {
        ac_fail(error, AC_REJECT, "%.*s is not allowed, because the sidecar controls the transaction",
                (int)word.size, (const char *)word.data);
        return ac_hint(error, "leave it out; Transact has steps for savepoints");
    }
    if (is_among(word,
                 "prepare execute deallocate discard reset listen unlisten load copy declare fetch move "
                 "close vacuum checkpoint cluster reindex"))
        return ac_fail(error, AC_REJECT, "%.*s is not allowed in a call", (int)word.size,
                       (const char *)word.data);
    return ac_fail(error, AC_REJECT,
                   "the SQL does not begin with a command such as INSERT, UPDATE or SELECT");
}

bool guard_may_set_role(const char *sql) {
    return strcasestr(sql, "role") && (is_among(next_word(&sql), "set do") || strcasestr(sql, "set_config"));
}

bool guard_may_return_rows(const char *sql) {
    ac_bytes word = next_word(&sql);
    return !is_among(word, "insert update delete merge set lock") || strcasestr(sql, "returning");
}
