/* What the console reads and does with the token: POST /api/NAME, with JSON both ways. */
#pragma once

#include "admin/desk.h"

/* Refuses a token that is too short, or whose file cannot be read. */
AC_MUST_USE ac_status api_check_settings(const config *settings, ac_error *error);
desk *api_open(const config *settings);
/* For the loop's thread: refuses the request, or hands it to the desk. */
void api_receive(desk *clerk, const config *settings, const char *name, struct evhttp_request *request);
