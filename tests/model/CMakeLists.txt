add_executable(sharedio_model seal_model.cpp)
target_link_libraries(sharedio_model PRIVATE sharedio_protocol)
sharedio_compile(sharedio_model sharedio_headers)

add_test(NAME seal_model COMMAND sharedio_model)

add_executable(sharedio_search search.cpp)
target_link_libraries(sharedio_search PRIVATE sharedio_world)
sharedio_compile(sharedio_search sharedio_headers)

# The counts are pinned, as the simulation's are.
add_test(NAME search COMMAND sh -c "$0 | diff $1 -"
         $<TARGET_FILE:sharedio_search> ${CMAKE_CURRENT_SOURCE_DIR}/counts.txt)
