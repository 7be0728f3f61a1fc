file(GLOB folders CONFIGURE_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/*/CMakeLists.txt")
foreach(list_file IN LISTS folders)
    cmake_path(GET list_file PARENT_PATH folder)
    add_subdirectory("${folder}")
endforeach()

# A suite is one pytest run, whose workers share a PostgreSQL and a Kafka. The tests mostly wait, so there are
# more workers than a small machine has cores. A suite with CONFIGURATIONS runs only under `ctest -C NAME`.
function(add_pytest_suite name markers)
    add_test(NAME ${name} ${ARGN}
             COMMAND "${PROJECT_SOURCE_DIR}/run" pytest -n 3 --dist worksteal --durations 15 -m "${markers}")
    set_tests_properties(${name} PROPERTIES
                         LABELS pytest TIMEOUT 7200 ENVIRONMENT "AFTERCOMMIT_TEST_BUILD=${PROJECT_BINARY_DIR}")
endfunction()

add_pytest_suite(system "not (soak or roots or java or current)")
add_pytest_suite(threads "threads and not (soak or roots or java or current)" CONFIGURATIONS threads)
add_pytest_suite(java "java and not soak" CONFIGURATIONS java)
add_pytest_suite(soak "soak" CONFIGURATIONS soak)
add_pytest_suite(roots "roots" CONFIGURATIONS roots)
add_pytest_suite(current "not (soak or roots or java)" CONFIGURATIONS current)
set_property(TEST current APPEND PROPERTY ENVIRONMENT AFTERCOMMIT_TEST_POSTGRES=postgres-current
             AFTERCOMMIT_TEST_KAFKA=kafka-current)
