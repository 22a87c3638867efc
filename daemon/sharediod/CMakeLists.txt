sharedio_library(sharedio_daemon sharedio_controller sharedio_server sharedio_features
                 PkgConfig::ibverbs)

sharedio_program(sharediod sbin main.cpp)
target_link_libraries(sharediod PRIVATE sharedio_daemon sharedio_arguments)
