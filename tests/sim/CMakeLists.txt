file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(sharedio_sim ${sources})
target_link_libraries(sharedio_sim PRIVATE sharedio_protocol sharedio_arguments)
sharedio_compile(sharedio_sim sharedio_headers)

add_test(NAME simulation COMMAND sharedio_sim --schedules 10000)
add_test(NAME link_storm COMMAND sharedio_sim --storm 10000)
