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

file(GLOB sources CONFIGURE_DEPENDS tray/*.cpp)
add_executable(sharedio_states ${sources} ../sim/controller.cpp)
target_link_libraries(sharedio_states PRIVATE sharedio_roll)
sharedio_compile(sharedio_states sharedio_headers)

add_test(NAME states_with_a_stall COMMAND sharedio_states 0 1)
add_test(NAME states_with_a_fault
         COMMAND sharedio_states 1 0 reboot,reboot-asap reboot,guard reboot,power guard,service)
# A change may leave the states without an end.
set_tests_properties(states_with_a_stall states_with_a_fault PROPERTIES TIMEOUT 600)
