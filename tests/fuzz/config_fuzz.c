/* The config file, and the checks that follow it. */
#include "config/yaml.h"
#include "fuzz.h"
#include "inbox/settings.h"
#include "oauth/token.h"
#include "outbox/schema.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    setting_store store = {0};
    config settings = {0};
    ac_error error;
    setting_apply_defaults(&store, &config_group, &settings);
    if (accepted(settings_from_yaml(&store, &config_group, &settings, "f", (ac_bytes){data, size}, &error),
                 &error)) {
        MUST(settings.lease_ms > 0 && settings.log_level >= 0);
        accepted(schema_check_settings(&settings, &error), &error);
        accepted(oauth_check_settings(&settings, &error), &error);
        const subscription_settings *subscriptions = settings.subscriptions.items;
        for (size_t i = 0; i < settings.subscriptions.count; i++)
            accepted(subscription_check_settings(&subscriptions[i], &error), &error);
    }
    setting_store_free(&store);
    return 0;
}
