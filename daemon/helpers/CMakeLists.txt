sharedio_add_folders()
