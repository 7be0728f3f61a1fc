file(GLOB sources CONFIGURE_DEPENDS load/*.c wide/*.c)
add_executable(bench-load ${sources})
target_include_directories(bench-load PRIVATE load)
target_link_libraries(bench-load PRIVATE aftercommit_internal PkgConfig::libevent)

add_subdirectory(consumer)
add_custom_target(bench DEPENDS aftercommit_program bench-load bench-consumer)
