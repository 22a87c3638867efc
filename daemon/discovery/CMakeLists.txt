sharedio_library(sharedio_discovery sharedio_topology sharedio_os)

pkg_check_modules(discovery REQUIRED IMPORTED_TARGET libibnetdisc)
sharedio_program(sharedio-discover libexec/sharedio helper/main.cpp)
target_link_libraries(sharedio-discover PRIVATE sharedio_core PkgConfig::discovery)
add_dependencies(sharedio_discovery sharedio-discover)
