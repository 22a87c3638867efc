# Examples only: nothing is installed where Slurm would read it.
install(DIRECTORY ./ DESTINATION share/slurm-sharedio PATTERN CMakeLists.txt EXCLUDE)
