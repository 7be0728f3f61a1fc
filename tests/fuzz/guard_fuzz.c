/* The SQL guard, against a second reading of PostgreSQL's rules for white space and comments. */
#include <ctype.h>

#include "fuzz.h"
#include "rpc/guard.h"

static const char *first_token(const char *sql) {
    enum { OUTSIDE = 0, LINE_COMMENT = -1 };
    for (int depth = OUTSIDE; *sql; sql++) {
        if (depth == LINE_COMMENT)
            depth = *sql == '\n' || *sql == '\r' ? OUTSIDE : LINE_COMMENT;
        else if (sql[0] == '/' && sql[1] == '*')
            depth++, sql++;
        else if (depth && sql[0] == '*' && sql[1] == '/')
            depth--, sql++;
        else if (!depth && sql[0] == '-' && sql[1] == '-')
            depth = LINE_COMMENT;
        else if (!depth && !isspace((unsigned char)*sql) && *sql != ';')
            break;
    }
    return sql;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const endings[] = {"begin", "start",   "commit",    "end",     "rollback",
                                          "abort", "prepare", "savepoint", "release", "discard"};
    char *sql = ac_copy(data, size);
    ac_error error;
    if (accepted(guard_check(sql, &error), &error)) {
        for (size_t i = 0; i < AC_COUNT(endings); i++)
            MUST(strncasecmp(first_token(sql), endings[i], strlen(endings[i])) != 0);
        MUST(strncasecmp(first_token(sql), "select", strlen("select")) != 0 || guard_may_return_rows(sql));
    }
    free(sql);
    return 0;
}
