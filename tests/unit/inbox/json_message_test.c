#include "unit.h"

#include <openssl/evp.h>

#include "aftercommit/v1/inbox.pb-c.h"
#include "base/text.h"
#include "grpc/message.h"
#include "inbox/base64.h"
#include "inbox/json_message.h"

typedef Aftercommit__V1__SubscribeRequest__Ack ack;

static const char everything[] =
    "{\"statements\": [{\"sql\": \"s\", \"expectRows\": 0, \"params\": [{}, {\"integer\": \"-5\"}, "
    "{\"real\": 1.5},"
    " {\"boolean\": false}, {\"bytes\": \"-_8\"}, {\"from\": {\"statement\": 300, \"column\": \"c\"}}]}],"
    " \"events\": [{\"key\": \"\", \"id\": null, \"headers\": {\"a\": \"b\"}, \"deliver_at\": "
    "\"1970-01-02T01:00:00.25+01:00\"}]}";

static ack *parse(const char *text, ac_error *error) {
    ProtobufCMessage *message = NULL;
    ac_status status = json_message_read(&aftercommit__v1__subscribe_request__ack__descriptor,
                                         ac_text_bytes(text), &message, error);
    return status == AC_OK ? (ack *)message : NULL;
}

static void test_every_kind_of_field_is_read(void **) {
    ac_error error;
    ack *read = parse(everything, &error);
    assert_non_null(read);
    Aftercommit__V1__Value **params = read->statements[0]->params;
    assert_int_not_equal(read->statements[0]->expectation_case, 0);
    assert_int_equal(params[0]->kind_case, 0);
    assert_int_equal(params[1]->integer, -5);
    assert_true(params[2]->real == 1.5);
    assert_int_equal(params[3]->kind_case, AFTERCOMMIT__V1__VALUE__KIND_BOOLEAN);
    assert_memory_equal(params[4]->bytes.data, "\xfb\xff", 2);
    assert_int_equal(params[5]->from->statement, 300);
    assert_string_equal(read->events[0]->key, "");
    assert_string_equal(read->events[0]->headers[0]->value, "b");
    assert_int_equal(read->events[0]->deliver_at->seconds, 86400);
    assert_int_equal(read->events[0]->deliver_at->nanos, 250000000);
    ac_message_free(read);
}

static void test_mistakes_are_named(void **) {
    const ac_pair cases[] = {
        {"[]", "expected an object"},
        {"{\"events\": {}}", "events: expected an array"},
        {"{\"events\": [{\"json\": {}}]}", "element 0: json: expected a string"},
        {"{\"events\": [{\"json\": \"1\", \"text\": \"1\"}]}", "json and text cannot both"},
        {"{\"events\": [{\"data\": \"*\"}]}", "base64"},
        {"{\"events\": [{\"deliverAt\": \"2030-01-01T00:00:00\"}]}", "expected a time"},
        {"{\"statements\": [{\"expect_rows\": 4294967296}]}", "range"},
        {"{\"events\": [], \"events\": []}", "malformed JSON"},
    };
    for (size_t i = 0; i < AC_COUNT(cases); i++) {
        ac_error error;
        assert_null(parse(cases[i].name, &error));
        assert_contains(error.message, cases[i].value);
    }
}

static void test_damaged_json_is_read_or_rejected(void **) {
    unsigned seed = 1;
    for (int round = 0; round < 5000; round++) {
        char text[sizeof everything];
        memcpy(text, everything, sizeof text);
        text[unit_random(&seed, sizeof text - 1)] = (char)unit_random(&seed, 128);
        ac_error error;
        ack *read = parse(text, &error);
        assert_true(read || error.status == AC_REJECT);
        ac_message_free(read);
    }
}

static void test_base64_undoes_openssl(void **) {
    unsigned seed = 1;
    for (int size = 1; size < 100; size++) {
        unsigned char bytes[100];
        unsigned char text[200];
        for (int i = 0; i < size; i++)
            bytes[i] = (unsigned char)unit_random(&seed, 256);
        EVP_EncodeBlock(text, bytes, size);
        ac_buffer decoded = {0};
        assert_true(base64_decode((char *)text, &decoded));
        assert_int_equal(decoded.size, size);
        assert_memory_equal(decoded.data, bytes, size);
        ac_buffer_free(&decoded);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_kind_of_field_is_read),
        cmocka_unit_test(test_mistakes_are_named),
        cmocka_unit_test(test_damaged_json_is_read_or_rejected),
        cmocka_unit_test(test_base64_undoes_openssl),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
