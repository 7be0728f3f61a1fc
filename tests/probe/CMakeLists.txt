add_executable(check-probe check.c)
target_link_libraries(check-probe PRIVATE Aftercommit::aftercommit PkgConfig::jansson)
