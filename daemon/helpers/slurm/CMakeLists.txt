file(GLOB sources CONFIGURE_DEPENDS *.cpp)
sharedio_program(sharedio-slurm libexec/sharedio ${sources})
target_include_directories(sharedio-slurm SYSTEM PRIVATE ${SLURM_INCLUDE_DIR})
target_link_libraries(sharedio-slurm PRIVATE sharedio_slurm ${SLURM_LIBRARY})
