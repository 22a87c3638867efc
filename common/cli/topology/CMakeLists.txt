sharedio_commands(sharedio_topology_commands sharedio_topology sharedio_features
                  sharedio_fabric sharedio_slurm sharedio_partner)
