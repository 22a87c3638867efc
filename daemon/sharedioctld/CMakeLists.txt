find_package(SQLite3 3.24 REQUIRED)
sharedio_library(sharedio_ctld sharedio_controller sharedio_server SQLite::SQLite3)

sharedio_program(sharedioctld sbin main.cpp)
target_link_libraries(sharedioctld PRIVATE sharedio_ctld sharedio_arguments)
