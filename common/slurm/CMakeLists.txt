sharedio_library(sharedio_slurm sharedio_ipc)
target_compile_definitions(sharedio_slurm PRIVATE SHAREDIO_SCONTROL="${SLURM_SCONTROL}")
