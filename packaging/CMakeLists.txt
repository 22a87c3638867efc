# The units name the programs by their full path, which `cmake --install --prefix` may still change.
foreach(unit sharediod.service sharedioctld.service sharedio-wait.service)
  set(template ${CMAKE_CURRENT_SOURCE_DIR}/systemd/${unit}.in)
  install(CODE "configure_file(\"${template}\" \"${CMAKE_CURRENT_BINARY_DIR}/${unit}\" @ONLY)")
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${unit} DESTINATION lib/systemd/system)
endforeach()

install(FILES completion/sharedio.bash RENAME sharedio
        DESTINATION share/bash-completion/completions)
