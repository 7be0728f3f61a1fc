/* Lists in the form that the SDK's options take. */
#pragma once

#include "config/setting.h"

/* The items with commas between them, for the caller to free; NULL if there are none. */
char *setting_list_join(setting_list list);
