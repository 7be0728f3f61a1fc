/* Part of <aftercommit.h>: reading records, checking that rows exist, and consuming. */
#pragma once
