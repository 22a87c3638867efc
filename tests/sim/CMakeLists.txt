# The shipped libraries that do no I/O of their own, without the ones that they would bring along.
set(shipped sharedio_power_saving sharedio_runner sharedio_arguments sharedio_config sharedio_ipc
            sharedio_roll sharedio_protocol sharedio_features sharedio_health sharedio_core)
list(TRANSFORM shipped REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archives)
# And what decides nothing, or does no I/O, in the others.
set(parts common/cli/changing common/cli/logbook common/cli/output common/cli/selection
          common/controller/roll_store common/os/calendar
          common/os/outcome common/os/pattern common/slurm/describe daemon/sharediod/status)
list(TRANSFORM parts REPLACE ".+" "${PROJECT_SOURCE_DIR}/\\0.cpp")

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main.cpp$")
add_library(sharedio_world OBJECT ${sources} ${parts})
sharedio_compile(sharedio_world sharedio_headers)

target_link_libraries(sharedio_world INTERFACE $<TARGET_OBJECTS:sharedio_changes> ${archives})
add_dependencies(sharedio_world ${shipped} sharedio_changes)

add_executable(sharedio_sim main.cpp)
target_link_libraries(sharedio_sim PRIVATE sharedio_world)
sharedio_compile(sharedio_sim sharedio_headers)

# The counts are pinned, so that no change can lean on an excuse more often without being seen.
add_test(NAME simulation COMMAND sh -c "$0 --schedules 10000 | diff $1 -"
         $<TARGET_FILE:sharedio_sim> ${CMAKE_CURRENT_SOURCE_DIR}/counts.txt)
add_test(NAME link_storm COMMAND sharedio_sim --storm 10000)
