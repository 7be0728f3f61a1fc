add_executable(scripted-consumer scripted_consumer.c)
target_link_libraries(scripted-consumer PRIVATE Aftercommit::aftercommit)
