/* The sidecar's settings. Each folder declares its own in a settings.def, as rows of
 *
 *   SETTING(KIND, member, "key", "default" or NULL, "Help." [, .min = 1 ...])
 *   SETTING_GROUP(member, "key", "Help.")   with `const setting_group member_group` defined in a C file
 *
 * and together they make one table and this struct, which is read-only once loaded. */
#pragma once

#include "config/setting.h"

typedef struct {
#define SETTING(kind, member, ...) SETTING_##kind##_TYPE member;
#define SETTING_GROUP(member, ...) setting_items member;
#include "all_settings.def"
#undef SETTING
#undef SETTING_GROUP
} config;

enum { DELIVERY_EXACTLY_ONCE, DELIVERY_AT_LEAST_ONCE };

extern const setting_group config_group;

ac_database config_database(const config *settings);
ac_kafka_options config_kafka(const config *settings);
