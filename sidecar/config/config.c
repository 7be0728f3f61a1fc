#include "config/config.h"

#include "oauth/token.h"

#define SETTING(...)
#define SETTING_GROUP(member, ...) extern const setting_group member##_group;
#include "all_settings.def"
#undef SETTING
#undef SETTING_GROUP

static const setting table[] = {
#define SETTING(type, member, name, text, ...)                                                               \
    {.key = (name),                                                                                          \
     .kind = SETTING_##type,                                                                                 \
     .offset = offsetof(config, member),                                                                     \
     .fallback = (text),                                                                                     \
     .help = __VA_ARGS__},
#define SETTING_GROUP(member, name, text)                                                                    \
    {.key = (name),                                                                                          \
     .kind = SETTING_ITEMS,                                                                                  \
     .offset = offsetof(config, member),                                                                     \
     .help = (text),                                                                                         \
     .group = &member##_group},
#include "all_settings.def"
};

const setting_group config_group = {table, AC_COUNT(table), sizeof(config)};

ac_database config_database(const config *settings) {
    return (ac_database){settings->database_url, settings->database_password};
}

ac_kafka_options config_kafka(const config *settings) {
    return (ac_kafka_options){.brokers = settings->kafka_brokers,
                              .properties = settings->kafka_properties,
                              .password = settings->kafka_password,
                              .key_password = settings->kafka_key_password,
                              .token_file = settings->kafka_token_file,
                              .token_source = settings->oidc_token_url ? oauth_token : NULL,
                              .token_context = settings,
                              .token_extensions = settings->kafka_token_extensions};
}
