pkg_check_modules(discovery REQUIRED IMPORTED_TARGET libibnetdisc libibmad)
sharedio_program(sharedio-discover libexec/sharedio main.cpp)
target_link_libraries(sharedio-discover PRIVATE sharedio_core PkgConfig::discovery)
