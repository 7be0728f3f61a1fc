/* The headers of a record: a CloudEvent in binary mode. */
#pragma once

#define AC_HEADER_SPECVERSION "ce_specversion"
#define AC_HEADER_ID "ce_id"
#define AC_HEADER_SOURCE "ce_source"
#define AC_HEADER_TYPE "ce_type"
#define AC_HEADER_TIME "ce_time"
#define AC_HEADER_SUBJECT "ce_subject"
#define AC_HEADER_TOKEN "ce_committoken"
#define AC_HEADER_REPLAY "ce_replay"
#define AC_HEADER_CONTENT_TYPE "content-type"
#define AC_HEADER_TRACEPARENT "traceparent"
