/* Handling events by calling a URL. Thread-safe. */
#pragma once

#include "consumer/hosted.h"
#include "inbox/settings.h"
#include "runtime/sidecar.h"

typedef struct webhook webhook;

/* Reads each secret once. */
AC_MUST_USE ac_status webhook_check_settings(const webhook_settings *http, ac_error *error);

webhook *webhook_new(sidecar *host, const subscription_settings *settings);
void webhook_free(webhook *self);

/* Makes one attempt. */
ac_verdict webhook_handle(webhook *self, const ac_event *event, ac_hosted_work *pending);
