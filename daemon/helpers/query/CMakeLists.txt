pkg_check_modules(mad REQUIRED IMPORTED_TARGET libibmad libibumad)
sharedio_program(sharedio-query libexec/sharedio main.cpp)
target_link_libraries(sharedio-query PRIVATE sharedio_core PkgConfig::mad)
