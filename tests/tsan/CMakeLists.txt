# The harness preloads this into every process that it starts, so it must not need the sanitizer itself.
if(AFTERCOMMIT_SANITIZE STREQUAL thread)
    add_library(c11_threads SHARED c11_threads.c)
    target_compile_options(c11_threads PRIVATE -fno-sanitize=all)
    target_link_options(c11_threads PRIVATE -fno-sanitize=all)
endif()
