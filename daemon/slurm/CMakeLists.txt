sharedio_library(sharedio_slurm sharedio_ipc)

file(GLOB helper_sources CONFIGURE_DEPENDS helper/*.cpp)
sharedio_program(sharedio-slurm libexec/sharedio ${helper_sources})
target_include_directories(sharedio-slurm SYSTEM PRIVATE ${SLURM_INCLUDE_DIR})
target_compile_definitions(sharedio-slurm PRIVATE SHAREDIO_SCONTROL="${SLURM_SCONTROL}")
target_link_libraries(sharedio-slurm PRIVATE sharedio_ipc ${SLURM_LIBRARY})
