sharedio_program(sharedio-reboot sbin main.cpp on_node.cpp)
target_link_libraries(sharedio-reboot PRIVATE sharedio_runner sharedio_arguments)
