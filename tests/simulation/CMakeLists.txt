# The relay's own election, recovery, publishing and blame, linked against stand-ins for everything that does I/O.
pkg_check_modules(cmocka REQUIRED QUIET IMPORTED_TARGET cmocka)
add_executable(simulation simulation_test.c world.c fake_store.c fake_sink.c fake_process.c)
set_target_properties(simulation PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(simulation PRIVATE ../unit)
target_link_libraries(simulation PRIVATE sidecar PkgConfig::cmocka)
target_link_options(simulation PRIVATE LINKER:--wrap=ac_now_ms,--wrap=ac_left_ms,--wrap=ac_bell_wait,--wrap=ac_backoff_ms)
add_test(NAME unit.relay.simulation COMMAND simulation)
set_tests_properties(unit.relay.simulation PROPERTIES LABELS unit)
