sharedio_program(sharedio bin main.cpp)
target_link_libraries(sharedio PRIVATE sharedio_cli sharedio_diagnose sharedio_outage_commands
                                       sharedio_reboot_command sharedio_topology_commands)
