# Man pages are made from --help and from the example configuration, so that they stay true.
set(man ${CMAKE_CURRENT_SOURCE_DIR}/man)

# The further arguments are a command that prints the page.
function(sharedio_man_page name section source)
  set(page ${CMAKE_CURRENT_BINARY_DIR}/${name}.${section})
  add_custom_command(OUTPUT ${page}
    COMMAND ${ARGN} > ${page}.new
    COMMAND ${CMAKE_COMMAND} -E rename ${page}.new ${page}
    DEPENDS ${ARGV3} ${ARGV4} ${source})
  add_custom_target(man_${name} ALL DEPENDS ${page})
  install(FILES ${page} DESTINATION share/man/man${section})
endfunction()

function(sharedio_program_page name section)
  set(text ${man}/${name}.roff)
  sharedio_man_page(${name} ${section} ${text}
                    ${man}/from-help $<TARGET_FILE:${name}> ${section} ${text})
endfunction()

sharedio_program_page(sharedio 1)
foreach(program sharediod sharedioctld sharedio-reboot sharedio-prolog sharedio-suspend
                sharedio-resume)
  sharedio_program_page(${program} 8)
endforeach()
set(example ${PROJECT_SOURCE_DIR}/conf/sharedio.conf)
sharedio_man_page(sharedio.conf 5 ${example} ${man}/from-conf ${example} ${PROJECT_VERSION})

install(DIRECTORY ./ DESTINATION share/doc/slurm-sharedio
        FILES_MATCHING PATTERN *.md PATTERN man EXCLUDE)
