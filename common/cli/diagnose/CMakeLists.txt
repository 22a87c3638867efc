sharedio_commands(sharedio_diagnose sharedio_fabric sharedio_partner sharedio_slurm)
target_compile_definitions(sharedio_diagnose PRIVATE SHAREDIO_SCONTROL="${SLURM_SCONTROL}"
                                                     SHAREDIO_VERSION="${PROJECT_VERSION}")
