# A program on the shared library, which tests/system/rpc/test_sdk.py runs.
pkg_check_modules(cmocka REQUIRED QUIET IMPORTED_TARGET cmocka)
add_executable(client_scenarios scenarios.c)
target_include_directories(client_scenarios PRIVATE ../unit)
target_link_libraries(client_scenarios PRIVATE aftercommit PkgConfig::cmocka)
