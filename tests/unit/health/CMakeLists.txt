sharedio_unit_tests(health_test sharedio_fabric sharedio_config)
target_compile_definitions(health_test PRIVATE SHAREDIO_DATA="${PROJECT_SOURCE_DIR}/../shared/data")
