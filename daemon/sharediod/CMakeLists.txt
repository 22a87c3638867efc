file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main.cpp$")
add_library(sharedio_daemon STATIC ${sources})
target_link_libraries(sharedio_daemon PUBLIC sharedio_runner sharedio_fabric sharedio_features)

sharedio_program(sharediod sbin main.cpp)
target_link_libraries(sharediod PRIVATE sharedio_daemon sharedio_arguments)
