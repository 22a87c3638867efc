option(SHAREDIO_DEMO "Build only the commands that the demo needs" OFF)
mark_as_advanced(SHAREDIO_DEMO)

sharedio_program(sharedio bin main.cpp)
target_link_libraries(sharedio PRIVATE sharedio_cli)
if(NOT SHAREDIO_DEMO)
  target_link_libraries(sharedio PRIVATE sharedio_changes sharedio_subjects)
endif()
