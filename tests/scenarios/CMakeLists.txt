add_executable(sharedio_scenarios main.cpp script.cpp)
target_link_libraries(sharedio_scenarios PRIVATE sharedio_world)
sharedio_compile(sharedio_scenarios sharedio_headers)

file(GLOB scripts CONFIGURE_DEPENDS */*.txt)
add_test(NAME scenarios COMMAND sharedio_scenarios ${scripts})
