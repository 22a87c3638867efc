# The simulation runs this too, with a GoingOff of its own.
add_library(sharedio_power_saving STATIC suspend.cpp resume.cpp going_off.cpp)
set_source_files_properties(going_off.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(sharedio_power_saving PUBLIC sharedio_runner sharedio_arguments)
sharedio_compile(sharedio_power_saving sharedio_headers)

foreach(action suspend resume)
  sharedio_program(sharedio-${action} sbin ${action}_main.cpp)
  target_link_libraries(sharedio-${action} PRIVATE sharedio_power_saving)
endforeach()
