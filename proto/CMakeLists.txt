# The gRPC API, with the standard health and reflection services. The generated code is compiled into the SDK.
find_program(PROTOC protoc REQUIRED)
find_path(GRPC_PROTO_DIR grpc/health/v1/health.proto PATHS /usr/share/grpc-proto REQUIRED)

file(GLOB own RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS aftercommit/v1/*.proto)
set(protos ${own} google/protobuf/timestamp.proto grpc/health/v1/health.proto grpc/reflection/v1/reflection.proto)
list(TRANSFORM own PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
list(TRANSFORM protos REPLACE "(.*)[.]proto" "${CMAKE_CURRENT_BINARY_DIR}/\\1.pb-c.c" OUTPUT_VARIABLE sources)
list(TRANSFORM sources REPLACE "[.]c$" ".h" OUTPUT_VARIABLE headers)
set(descriptors ${CMAKE_CURRENT_BINARY_DIR}/descriptors.binpb)

add_custom_command(
  OUTPUT ${sources} ${headers} ${descriptors}
  COMMAND ${PROTOC} -I ${CMAKE_CURRENT_SOURCE_DIR} -I ${GRPC_PROTO_DIR} --c_out=${CMAKE_CURRENT_BINARY_DIR}
          --descriptor_set_out=${descriptors} --include_imports --include_source_info ${protos}
  DEPENDS ${own}
  VERBATIM)

add_library(aftercommit_proto OBJECT ${sources} ${headers})
aftercommit_embed(aftercommit_proto ac_proto_descriptors ${CMAKE_CURRENT_BINARY_DIR} ${descriptors})
target_include_directories(aftercommit_proto SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(aftercommit_proto PRIVATE ${PROJECT_SOURCE_DIR}/sdk)
target_link_libraries(aftercommit_proto PUBLIC PkgConfig::libprotobuf-c)
