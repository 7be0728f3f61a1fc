/* Writing log lines to standard error. */
#pragma once

#include "config/config.h"

void logging_start(const config *settings);
