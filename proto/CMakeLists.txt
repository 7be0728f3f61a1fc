# The gRPC API. The code generated from it is compiled into the SDK.
add_library(aftercommit_proto INTERFACE)
