# A folder here is a group of commands. Each registers itself, so these are no static libraries.
function(sharedio_commands name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_library(${name} OBJECT ${sources})
  target_link_libraries(${name} PUBLIC sharedio_arguments sharedio_config sharedio_ipc ${ARGN})
endfunction()
sharedio_commands(sharedio_cli sharedio_fabric sharedio_runner)
sharedio_add_folders()
