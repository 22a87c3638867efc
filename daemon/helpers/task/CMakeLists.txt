sharedio_program(sharedio-task libexec/sharedio main.cpp)
target_link_libraries(sharedio-task PRIVATE sharedio_ipc)
