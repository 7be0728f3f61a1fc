#include "base/file.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/text.h"
#include "unit.h"

static ac_error error;

/* The secret in a file of this content, or NULL. */
static char *secret_of(ac_bytes content) {
    int file = memfd_create("secret", 0);
    assert_int_equal(write(file, content.data, content.size), content.size);
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    char *value;
    ac_status status = ac_secret_read((ac_secret){.value = "unused", .file = path}, &value, &error);
    close(file);
    assert_int_equal(status == AC_OK, value != NULL);
    return value;
}

static void test_a_secret_loses_what_editors_add(void **) {
    char *value = secret_of(ac_text_bytes("\xef\xbb\xbfpass word\r\n"));
    assert_string_equal(value, "pass word");
    free(value);
}

static void test_unusable_files_name_the_cause_and_not_the_content(void **) {
    assert_null(secret_of(ac_text_bytes("")));
    assert_contains(error.message, "it is empty");
    assert_null(secret_of((ac_bytes){"\xff\xfes\0e\0", 6}));
    assert_contains(error.message, "not UTF-8");
    char *value;
    assert_int_equal(ac_secret_read((ac_secret){.file = "/"}, &value, &error), AC_FATAL);
    assert_contains(error.message, "Is a directory");
}

static void test_the_size_limit_is_exact(void **) {
    char *large = memset(ac_alloc(AC_FILE_MAX_BYTES + 1, 1), 'x', AC_FILE_MAX_BYTES + 1);
    char *value = secret_of((ac_bytes){large, AC_FILE_MAX_BYTES});
    assert_int_equal(strlen(value), AC_FILE_MAX_BYTES);
    assert_null(secret_of((ac_bytes){large, AC_FILE_MAX_BYTES + 1}));
    assert_contains(error.message, "larger than 1 MiB");
    free(value);
    free(large);
}

static void test_an_unset_secret_is_null(void **) {
    char *value;
    assert_int_equal(ac_secret_read((ac_secret){0}, &value, &error), AC_OK);
    assert_null(value);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_secret_loses_what_editors_add),
        cmocka_unit_test(test_unusable_files_name_the_cause_and_not_the_content),
        cmocka_unit_test(test_the_size_limit_is_exact),
        cmocka_unit_test(test_an_unset_secret_is_null),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
