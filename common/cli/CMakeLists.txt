# Each command registers itself, so these are no static libraries.
function(sharedio_commands name)
  add_library(${name} OBJECT ${ARGN})
  target_link_libraries(${name} PUBLIC sharedio_arguments sharedio_controller sharedio_features)
  target_compile_definitions(${name} PRIVATE SHAREDIO_VERSION="${PROJECT_VERSION}")
  sharedio_compile(${name} sharedio_headers)
endfunction()

# The commands about one tray, and what all commands share. The demo needs no more.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
sharedio_commands(sharedio_cli ${sources})

# The commands that change the cluster. The simulation runs these too.
file(GLOB sources CONFIGURE_DEPENDS outage/*.cpp reboot/*.cpp)
sharedio_commands(sharedio_changes ${sources})

file(GLOB sources CONFIGURE_DEPENDS diagnose/*.cpp fabric/*.cpp topology/*.cpp)
sharedio_commands(sharedio_subjects ${sources})

file(READ fabric/page.html page)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS fabric/page.html)
configure_file(fabric/page.h.in generated/common/cli/fabric/page.h @ONLY)
target_include_directories(sharedio_subjects PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
