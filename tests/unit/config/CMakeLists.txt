sharedio_unit_tests(config_test sharedio_config)
target_compile_definitions(config_test PRIVATE EXAMPLE="${PROJECT_SOURCE_DIR}/conf/sharedio.conf")
