sharedio_library(sharedio_sampling sharedio_health sharedio_fabric sharedio_ipc)

pkg_check_modules(mad REQUIRED IMPORTED_TARGET libibmad libibumad)
sharedio_program(sharedio-managers libexec/sharedio helper/main.cpp)
target_link_libraries(sharedio-managers PRIVATE sharedio_core PkgConfig::mad)
add_dependencies(sharedio_sampling sharedio-managers)
