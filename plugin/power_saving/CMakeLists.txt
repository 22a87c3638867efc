add_library(sharedio_going_off STATIC going_off.cpp)
target_link_libraries(sharedio_going_off PUBLIC sharedio_os)
sharedio_compile(sharedio_going_off sharedio_headers)

# The simulation runs this too, with a GoingOff of its own.
add_library(sharedio_power_saving STATIC suspend.cpp resume.cpp start_hosts.cpp power_seal.cpp
                                         keep_out.cpp taken_back.cpp wake_plan.cpp)
target_link_libraries(sharedio_power_saving PUBLIC sharedio_going_off sharedio_runner
                                                   sharedio_arguments)
sharedio_compile(sharedio_power_saving sharedio_headers)

foreach(action suspend resume)
  sharedio_program(sharedio-${action} sbin ${action}_main.cpp)
  target_link_libraries(sharedio-${action} PRIVATE sharedio_power_saving)
endforeach()
