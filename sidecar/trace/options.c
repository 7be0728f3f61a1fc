#include "trace/options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/percent.h"
#include "base/text.h"
#include "http/client.h"

enum { MAX_QUEUE_SIZE = 1000000, MAX_WAIT_MS = 3600000 };

/* NULL if it is unset or blank. */
static const char *variable(setting_store *store, const char *prefix, const char *suffix) {
    const char *value = getenv(setting_store_keep(store, ac_format("OTEL_%s%s", prefix, suffix)));
    value = value ? ac_trim(setting_store_keep(store, ac_strdup(value))) : "";
    return *value ? value : NULL;
}

static const char *exporter_variable(setting_store *store, const char *suffix) {
    const char *specific = variable(store, "EXPORTER_OTLP_TRACES_", suffix);
    return specific ? specific : variable(store, "EXPORTER_OTLP_", suffix);
}

static bool is(const char *value, const char *word) {
    return value && strcasecmp(value, word) == 0;
}

static void pass_over(const char *name, const char *wanted) {
    ac_log(AC_LOG_WARNING, "OTEL_%s is ignored, because it is not %s", name, wanted);
}

static int64_t number_or(const char *name, const char *text, int64_t max, int64_t fallback) {
    int64_t number;
    if (text && ac_parse_int(text, &number) && number > 0)
        return AC_MIN(number, max);
    if (text)
        pass_over(name, "a whole number above 0");
    return fallback;
}

static int64_t number_variable(setting_store *store, const char *name, int64_t max, int64_t fallback) {
    return number_or(name, variable(store, name, ""), max, fallback);
}

static bool put_pair(setting_store *store, ac_pairs *pairs, const char *name, const char *value) {
    for (size_t i = 0; i < pairs->count; i++) {
        if (strcmp(pairs->items[i].name, name) == 0) {
            ((ac_pair *)pairs->items)[i].value = value;
            return true;
        }
    }
    ac_error error;
    return setting_add_pair(store, pairs, name, value, &error) == AC_OK;
}

bool trace_parse_pairs(setting_store *store, const char *text, ac_pairs *pairs) {
    char *rest = setting_store_keep(store, ac_strdup(text));
    ac_pairs read = {0};
    for (char *value; (value = strsep(&rest, ","));) {
        if (!*ac_trim(value))
            continue;
        char *name = ac_trim(strsep(&value, "="));
        if (!value || !*name || !ac_percent_decode(name) || !ac_percent_decode(ac_trim(value)) ||
            !put_pair(store, &read, name, value))
            return false;
    }
    for (size_t i = 0; i < read.count; i++)
        put_pair(store, pairs, read.items[i].name, read.items[i].value);
    return true;
}

static ac_pairs read_headers(setting_store *store) {
    ac_pairs headers = {0};
    const char *text = exporter_variable(store, "HEADERS");
    bool valid = !text || trace_parse_pairs(store, text, &headers);
    for (size_t i = 0; i < headers.count; i++)
        valid &= http_is_header_name(headers.items[i].name) &&
                 http_is_header_value(ac_text_bytes(headers.items[i].value));
    if (!valid) {
        pass_over("EXPORTER_OTLP_HEADERS", "HTTP headers as name=value,name=value");
        headers = (ac_pairs){0};
    }
    put_pair(store, &headers, "Content-Type", "application/x-protobuf");
    return headers;
}

static ac_pairs read_resource(setting_store *store, const char *source) {
    ac_pairs resource = {0};
    put_pair(store, &resource, "service.name", source);
    const char *attributes = variable(store, "RESOURCE_ATTRIBUTES", "");
    if (attributes && !trace_parse_pairs(store, attributes, &resource))
        pass_over("RESOURCE_ATTRIBUTES", "name=value,name=value");
    const char *name = variable(store, "SERVICE_NAME", "");
    if (name)
        put_pair(store, &resource, "service.name", name);
    return resource;
}

static double read_ratio(setting_store *store) {
    const char *text = variable(store, "TRACES_SAMPLER_ARG", "");
    char *end;
    double ratio = strtod(text ? text : "1", &end);
    if (!*end && ratio >= 0 && ratio <= 1)
        return ratio;
    pass_over("TRACES_SAMPLER_ARG", "a number from 0 to 1");
    return 1;
}

static trace_sampler read_sampler(setting_store *store) {
    const char *name = variable(store, "TRACES_SAMPLER", "");
    const size_t prefix_size = strlen("parentbased_");
    bool follows_parent = name && strncasecmp(name, "parentbased_", prefix_size) == 0;
    const char *root = follows_parent ? name + prefix_size : name;
    if (is(root, "traceidratio"))
        return (trace_sampler){follows_parent, read_ratio(store)};
    if (is(root, "always_on") || is(root, "always_off"))
        return (trace_sampler){follows_parent, is(root, "always_on")};
    if (name)
        pass_over("TRACES_SAMPLER", "always_on, always_off or traceidratio, with or without parentbased_");
    return (trace_sampler){true, 1};
}

static const char *read_url(setting_store *store) {
    const char *exporters = variable(store, "TRACES_EXPORTER", "");
    if (is(variable(store, "SDK_DISABLED", ""), "true") || (exporters && !strcasestr(exporters, "otlp")))
        return NULL;
    const char *url = variable(store, "EXPORTER_OTLP_TRACES_ENDPOINT", "");
    const char *base = variable(store, "EXPORTER_OTLP_ENDPOINT", "");
    if (url || !(base || exporters))
        return url;
    base = base ? base : "http://localhost:4318";
    return setting_store_keep(store,
                              ac_format("%s%sv1/traces", base, base[strlen(base) - 1] == '/' ? "" : "/"));
}

static bool can_export(setting_store *store, const char *url) {
    ac_error error;
    if (is(exporter_variable(store, "PROTOCOL"), "grpc")) {
        ac_fail(&error, AC_FATAL, "spans are exported over HTTP, not gRPC");
        ac_hint(&error, "set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf, and "
                        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT to the collector's http://host:4318/v1/traces");
    } else if (http_check_url(url, &error) != AC_OK) {
        ac_wrap(&error, "OTEL_EXPORTER_OTLP_ENDPOINT");
    } else {
        return true;
    }
    ac_wrap(&error, "tracing is off");
    ac_log_error(AC_LOG_WARNING, &error);
    return false;
}

bool trace_options_read(setting_store *store, const char *source, trace_options *options) {
    const char *url = read_url(store);
    if (!url || !can_export(store, url))
        return false;
    *options = (trace_options){
        .url = url,
        .headers = read_headers(store),
        .ca_file = exporter_variable(store, "CERTIFICATE"),
        .cert_file = exporter_variable(store, "CLIENT_CERTIFICATE"),
        .key_file = exporter_variable(store, "CLIENT_KEY"),
        .timeout_ms =
            number_or("EXPORTER_OTLP_TIMEOUT", exporter_variable(store, "TIMEOUT"), MAX_WAIT_MS, 10000),
        .delay_ms = number_variable(store, "BSP_SCHEDULE_DELAY", MAX_WAIT_MS, 5000),
        .queue_size = number_variable(store, "BSP_MAX_QUEUE_SIZE", MAX_QUEUE_SIZE, 2048),
        .batch_size = number_variable(store, "BSP_MAX_EXPORT_BATCH_SIZE", MAX_QUEUE_SIZE, 512),
        .sampler = read_sampler(store),
        .resource = read_resource(store, source),
    };
    options->batch_size = AC_MIN(options->batch_size, options->queue_size);
    return true;
}
