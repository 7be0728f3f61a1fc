# Every part of the SDK. The sidecar and the unit tests link this directly, to reach what is not exported.
file(GLOB sources CONFIGURE_DEPENDS base/*.c pg/*.c kafka/*.c grpc/*.c client/*.c check/*.c consumer/*.c)
add_library(aftercommit_objects OBJECT ${sources})
file(GLOB_RECURSE inbox_sql CONFIGURE_DEPENDS consumer/sql/*.sql)
aftercommit_embed(aftercommit_objects ac_inbox_sql ${CMAKE_CURRENT_SOURCE_DIR}/consumer/sql ${inbox_sql})
target_include_directories(aftercommit_objects PUBLIC . include)
set(public_libraries PkgConfig::libpq PkgConfig::rdkafka)
set(private_libraries PkgConfig::grpc PkgConfig::libprotobuf-c PkgConfig::libcurl PkgConfig::jansson
                      PkgConfig::libssl PkgConfig::libcrypto Threads::Threads m)
target_link_libraries(aftercommit_objects PUBLIC aftercommit_proto ${public_libraries} ${private_libraries})

set(objects $<TARGET_OBJECTS:aftercommit_objects> $<TARGET_OBJECTS:aftercommit_proto>)
add_library(aftercommit SHARED ${objects})
add_library(aftercommit_static STATIC ${objects})
foreach(library aftercommit aftercommit_static)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME aftercommit VERSION ${PROJECT_VERSION} SOVERSION 0)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                                               $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(${library} PUBLIC ${public_libraries} PRIVATE ${private_libraries})
  add_library(Aftercommit::${library} ALIAS ${library})
endforeach()

add_library(aftercommit_internal INTERFACE)
target_link_libraries(aftercommit_internal INTERFACE aftercommit_static aftercommit_objects)
