file(GLOB sources CONFIGURE_DEPENDS *.cpp)
sharedio_program(sharedio bin ${sources})
target_link_libraries(sharedio PRIVATE sharedio_arguments sharedio_config sharedio_fabric
                                       sharedio_steps)

# A folder here is a group of commands. It adds its sources, and what they use, to `sharedio`.
function(sharedio_commands name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_library(${name} OBJECT ${sources})
  target_link_libraries(${name} PUBLIC sharedio_arguments sharedio_config sharedio_ipc ${ARGN})
  target_link_libraries(sharedio PRIVATE ${name})
endfunction()
sharedio_add_folders()
