pkg_check_modules(mad REQUIRED IMPORTED_TARGET libibmad libibumad)
sharedio_program(sharedio-managers libexec/sharedio main.cpp)
target_link_libraries(sharedio-managers PRIVATE sharedio_core PkgConfig::mad)
