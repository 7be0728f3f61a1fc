#include "rpc/visit.h"

#include <string.h>

#include "base/text.h"
#include "kafka/cloudevent.h"

static bool is_traceparent(ac_bytes value) {
    return ac_has_shape(value, "xx-xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx-xxxxxxxxxxxxxxxx-xx") &&
           ac_utf8_valid(value.data, value.size);
}

void visit_begin(visit *self, const ac_grpc_call *call) {
    ac_bytes parent = ac_grpc_metadata(call, AC_HEADER_TRACEPARENT);
    ac_bytes state = ac_grpc_metadata(call, TRACESTATE);
    bool valid = is_traceparent(parent);
    self->context.parent = trace_call_begin(&self->span, valid ? parent : (ac_bytes){0});
    self->context.state = valid && ac_utf8_valid(state.data, state.size) ? state : (ac_bytes){0};
}
