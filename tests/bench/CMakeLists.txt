file(GLOB sources CONFIGURE_DEPENDS load/*.c)
add_executable(bench-load ${sources})
target_link_libraries(bench-load PRIVATE aftercommit_internal)

file(GLOB consumer CONFIGURE_DEPENDS consumer/CMakeLists.txt)
if(consumer)
  add_subdirectory(consumer)
endif()
add_custom_target(bench DEPENDS aftercommit_program bench-load)
