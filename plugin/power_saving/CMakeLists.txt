foreach(action suspend resume)
  sharedio_program(sharedio-${action} sbin ${action}.cpp)
  target_link_libraries(sharedio-${action} PRIVATE sharedio_runner sharedio_arguments)
endforeach()
