/* Handling events by calling a URL. Thread-safe. */
#pragma once

#include "consumer/hosted.h"
#include "inbox/settings.h"
#include "runtime/sidecar.h"

typedef struct webhook webhook;

/* Checks the settings, reading each secret once. */
AC_MUST_USE ac_status webhook_new(sidecar *host, const subscription_settings *settings, webhook **made,
                                  ac_error *error);
void webhook_free(webhook *self);

/* Makes one attempt. */
ac_verdict webhook_handle(webhook *self, const ac_event *event, ac_hosted_work *pending);
