add_executable(bench-consumer main.c)
target_link_libraries(bench-consumer PRIVATE Aftercommit::aftercommit)
