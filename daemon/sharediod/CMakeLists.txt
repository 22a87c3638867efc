sharedio_library(sharedio_daemon sharedio_runner sharedio_fabric sharedio_features
                 PkgConfig::ibverbs)

sharedio_program(sharediod sbin main.cpp)
target_link_libraries(sharediod PRIVATE sharedio_daemon sharedio_arguments)
