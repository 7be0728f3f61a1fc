#include "unit.h"

#include "consumer/events.h"

#define UUID "0af76519-16cd-43dd-8448-eb211c80319c"

static void assert_identity(const char *const *headers, const char *id, const char *key) {
    ac_event *event = unit_event("k", 7, headers);
    assert_string_equal(event->id, id);
    if (key)
        assert_string_equal(event->idempotency_key, key);
    ac_event_free(event);
}

static void test_c7_the_id_is_the_best_one_that_can_be_stored(void **) {
    char endless[AC_EVENT_MAX_ID_BYTES + 2] = "";
    memset(endless, 'x', sizeof endless - 1);
    assert_identity(UNIT_HEADERS("id", "b", "ce_id", "first", "ce_id", "a"), "a", NULL);
    assert_identity(UNIT_HEADERS("ce_id", "", "id", "b"), "b", NULL);
    assert_identity(UNIT_HEADERS("ce_id", "\xff", "id", "\xfe\x01"), "fe01", NULL);
    assert_identity(UNIT_HEADERS("ce_id", endless, "id", endless), "orders:3:7:99", NULL);
    assert_identity(NULL, "orders:3:7:99", NULL);
}

/* Claims in users' databases hold these values. */
static void test_scopes_and_idempotency_keys_never_change(void **) {
    assert_identity(UNIT_HEADERS("ce_id", UUID, "ce_source", "shop"), UUID, UUID);
    assert_identity(UNIT_HEADERS("ce_id", "42", "ce_source", "shop"), "42", "42@7ab34bbb160f94b8");
    assert_identity(UNIT_HEADERS("ce_id", UUID, "ce_source", "shop", "ce_replay", "r1"), UUID,
                    UUID "@89e70da403f311f7");
}

static void test_any_record_survives_being_parked(void **) {
    static const char bytes[] = "\0\xff\xc3 ce_id\0some more";
    static const char *const names[] = {"ce_id", "id", "ce_type", "", "\xff"};
    for (unsigned round = 0; round < 2000; round++) {
        unsigned seed = round;
        ac_bytes fields[12];
        for (size_t i = 0; i < AC_COUNT(fields); i++) {
            size_t from = unit_random(&seed, sizeof bytes);
            fields[i] = (ac_bytes){bytes + from, unit_random(&seed, sizeof bytes - from)};
            if (i % 2 == 0 && i < 10)
                fields[i] = ac_text_bytes(names[unit_random(&seed, AC_COUNT(names))]);
            else if (unit_random(&seed, 4) == 0)
                fields[i] = (ac_bytes){0};
        }
        size_t count = unit_random(&seed, 6);
        ac_event *first =
            ac_event_new(&(ac_event){.topic = "t", .key = fields[10], .payload = fields[11]}, fields, count);
        ac_event *second = ac_event_copy(first);
        assert_true(ac_utf8_valid(second->id, strlen(second->id)) && *second->id);
        assert_string_equal(second->idempotency_key, first->idempotency_key);
        assert_true(ac_bytes_equal(second->key, fields[10]) && !second->key.data == !fields[10].data);
        assert_true(ac_bytes_equal(second->payload, fields[11]) && !second->payload.data == !fields[11].data);
        assert_int_equal(second->header_count, count);
        for (size_t i = 0; i < count; i++) {
            const char *name = fields[2 * i].data;
            assert_string_equal(second->headers[i].name, *name == '\xff' ? "?" : name);
            assert_true(ac_bytes_equal(second->headers[i].value, fields[2 * i + 1]));
            assert_int_equal(!second->headers[i].value.data, !fields[2 * i + 1].data);
        }
        ac_event_free(first);
        ac_event_free(second);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_c7_the_id_is_the_best_one_that_can_be_stored),
        cmocka_unit_test(test_scopes_and_idempotency_keys_never_change),
        cmocka_unit_test(test_any_record_survives_being_parked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
