#include "rpc/reflection.h"

#include <stdlib.h>
#include <string.h>

#include "base/embedded.h"
#include "base/text.h"
#include "grpc/reflection/v1/reflection.pb-c.h"
#include "grpc/server.h"

extern const ac_embedded ac_proto_descriptors[];

typedef Grpc__Reflection__V1__ServerReflectionRequest question;
typedef Grpc__Reflection__V1__ServerReflectionResponse answer;

#define ASKS(name) GRPC__REFLECTION__V1__SERVER_REFLECTION_REQUEST__MESSAGE_REQUEST_##name
#define ANSWERS(name) GRPC__REFLECTION__V1__SERVER_REFLECTION_RESPONSE__MESSAGE_RESPONSE_##name##_RESPONSE

/* Field numbers in descriptor.proto. Every kind of definition has its name in the first. */
enum { NAME = 1, FILE_PACKAGE = 2, FILE_IMPORT = 3, FILE_MESSAGE = 4, FILE_ENUM = 5, FILE_SERVICE = 6 };

static ac_bytes all_files(void) {
    return (ac_bytes){ac_proto_descriptors->data, ac_proto_descriptors->size};
}

static ac_bytes field_of(ac_bytes message, uint64_t number) {
    for (ac_wire_field field; ac_wire_next(&message, &field);)
        if (field.number == number)
            return field.content;
    return (ac_bytes){0};
}

/* What follows `name` and its dot in `symbol`; NULL if `symbol` is neither `name` nor inside it. */
static const char *inside(const char *symbol, ac_bytes name) {
    if (!name.data || strncmp(symbol, name.data, name.size) != 0)
        return NULL;
    const char *rest = symbol + name.size;
    return *rest == '.' ? rest + 1 : *rest ? NULL : rest;
}

static ac_bytes file_named(ac_bytes name) {
    ac_bytes files = all_files();
    for (ac_wire_field file; ac_wire_next(&files, &file);)
        if (ac_bytes_equal(field_of(file.content, NAME), name))
            return file.content;
    return (ac_bytes){0};
}

/* The file that defines `symbol` or what holds it, among the kinds from `first_kind` to services. */
static ac_bytes file_defining(const char *symbol, uint64_t first_kind) {
    ac_bytes files = all_files();
    for (ac_wire_field file; ac_wire_next(&files, &file);) {
        const char *local = inside(symbol, field_of(file.content, FILE_PACKAGE));
        ac_bytes fields = file.content;
        for (ac_wire_field field; local && ac_wire_next(&fields, &field);)
            if (field.number >= first_kind && field.number <= FILE_SERVICE &&
                inside(local, field_of(field.content, NAME)))
                return file.content;
    }
    return (ac_bytes){0};
}

bool reflection_has_service(const char *name) {
    return file_defining(name, FILE_SERVICE).data;
}

static void add_with_imports(Grpc__Reflection__V1__FileDescriptorResponse *files, ac_bytes file) {
    size_t at = files->n_file_descriptor_proto++;
    files->file_descriptor_proto =
        ac_realloc(files->file_descriptor_proto, at + 1, sizeof(ProtobufCBinaryData));
    files->file_descriptor_proto[at] =
        (ProtobufCBinaryData){file.size, (uint8_t *)ac_copy(file.data, file.size)};
    for (ac_wire_field field; ac_wire_next(&file, &field);)
        if (field.number == FILE_IMPORT)
            add_with_imports(files, file_named(field.content));
}

static void answer_file(answer *response, ac_bytes file) {
    if (file.data) {
        response->message_response_case = ANSWERS(FILE_DESCRIPTOR);
        response->file_descriptor_response =
            ac_message_new(&grpc__reflection__v1__file_descriptor_response__descriptor);
        add_with_imports(response->file_descriptor_response, file);
    } else {
        response->message_response_case = ANSWERS(ERROR);
        response->error_response = ac_message_new(&grpc__reflection__v1__error_response__descriptor);
        response->error_response->error_code = GRPC_STATUS_NOT_FOUND;
        response->error_response->error_message = ac_strdup("not found");
    }
}

static void answer_services(answer *response, const ac_grpc_call *call) {
    Grpc__Reflection__V1__ListServiceResponse *list =
        ac_message_new(&grpc__reflection__v1__list_service_response__descriptor);
    response->message_response_case = ANSWERS(LIST_SERVICES);
    response->list_services_response = list;
    const char *path;
    for (size_t at = 0; (path = ac_grpc_method_path(call, at)); at++) {
        char *name = ac_copy(path + 1, strcspn(path + 1, "/"));
        bool wanted = reflection_has_service(name);
        for (size_t i = 0; i < list->n_service; i++)
            wanted &= strcmp(list->service[i]->name, name) != 0;
        if (!wanted) {
            free(name);
            continue;
        }
        list->service = ac_realloc((void *)list->service, list->n_service + 1, sizeof *list->service);
        list->service[list->n_service] = ac_message_new(&grpc__reflection__v1__service_response__descriptor);
        list->service[list->n_service++]->name = name;
    }
}

/* The answer owns the question. */
static answer *answer_to(question *request, const ac_grpc_call *call) {
    answer *response = ac_message_new(&grpc__reflection__v1__server_reflection_response__descriptor);
    response->original_request = request;
    switch (request->message_request_case) {
    case ASKS(LIST_SERVICES):
        answer_services(response, call);
        break;
    case ASKS(FILE_BY_FILENAME):
        answer_file(response, file_named(ac_text_bytes(request->file_by_filename)));
        break;
    case ASKS(FILE_CONTAINING_SYMBOL):
        answer_file(response, file_defining(request->file_containing_symbol, FILE_MESSAGE));
        break;
    case ASKS(ALL_EXTENSION_NUMBERS_OF_TYPE):
        response->message_response_case = ANSWERS(ALL_EXTENSION_NUMBERS);
        response->all_extension_numbers_response =
            ac_message_new(&grpc__reflection__v1__extension_number_response__descriptor);
        break;
    default:
        answer_file(response, (ac_bytes){0});
    }
    return response;
}

void reflection_serve(ac_grpc_call *call, void *) {
    ProtobufCMessage *request;
    ac_error error;
    ac_grpc_io io;
    while ((io = ac_grpc_read(call, INT64_MAX, &request, &error)) == AC_GRPC_DONE) {
        answer *response = answer_to((question *)request, call);
        ac_grpc_write(call, &response->base, INT64_MAX);
        ac_message_free(response);
    }
    if (io == AC_GRPC_MALFORMED)
        ac_grpc_finish(call, GRPC_STATUS_INVALID_ARGUMENT, error.message, (ac_pairs){0});
    else
        ac_grpc_finish(call, GRPC_STATUS_OK, NULL, (ac_pairs){0});
}
