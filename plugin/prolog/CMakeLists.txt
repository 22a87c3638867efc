sharedio_program(sharedio-prolog sbin main.cpp)
target_link_libraries(sharedio-prolog PRIVATE sharedio_ipc sharedio_arguments)
add_dependencies(sharedio-prolog sharedio-launch)
