# One libFuzzer program per *_fuzz.c, in a build made for fuzzing. Other builds only compile them, so that they
# keep up with the code and are linted.
file(GLOB harnesses RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *_fuzz.c)
if(NOT AFTERCOMMIT_SANITIZE MATCHES fuzzer)
  add_library(fuzz_harnesses OBJECT ${harnesses})
  target_link_libraries(fuzz_harnesses PRIVATE sidecar)
  return()
endif()

add_custom_target(fuzzers)
foreach(harness IN LISTS harnesses)
  string(REPLACE "_fuzz.c" "" name fuzz.${harness})
  add_executable(${name} ${harness})
  target_link_libraries(${name} PRIVATE sidecar)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers ${name})
endforeach()
