file(GLOB sources CONFIGURE_DEPENDS load/*.c)
add_executable(bench-load ${sources})
target_link_libraries(bench-load PRIVATE aftercommit_internal)

add_subdirectory(consumer)
add_custom_target(bench DEPENDS aftercommit_program bench-load bench-consumer)
