sharedio_program(sharedio-launch libexec/sharedio main.cpp)
target_link_libraries(sharedio-launch PRIVATE sharedio_runner sharedio_fabric)
