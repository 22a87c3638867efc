add_library(sharedio_going_off STATIC going_off.cpp)
target_link_libraries(sharedio_going_off PUBLIC sharedio_os)
sharedio_compile(sharedio_going_off sharedio_headers)

foreach(action suspend resume)
  sharedio_program(sharedio-${action} sbin ${action}.cpp)
  target_link_libraries(sharedio-${action} PRIVATE sharedio_going_off sharedio_runner
                                                   sharedio_arguments)
endforeach()
