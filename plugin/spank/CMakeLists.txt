sharedio_plugin(spank_sharedio sharedio_ipc ${CMAKE_DL_LIBS})

# The helper, as seen from the plugin's directory. If both are under the prefix, they move with it.
set(helper ${CMAKE_INSTALL_PREFIX}/libexec/sharedio/sharedio-launch)
if(NOT IS_ABSOLUTE ${SLURM_PLUGIN_DIR})
  file(RELATIVE_PATH helper ${CMAKE_INSTALL_PREFIX}/${SLURM_PLUGIN_DIR} ${helper})
endif()
target_compile_definitions(spank_sharedio PRIVATE SHAREDIO_LAUNCH_HELPER="${helper}")
add_dependencies(spank_sharedio sharedio-launch)
