sharedio_unit_tests(stored_test sharedio_daemon sharedio_ctld)
target_compile_definitions(stored_test PRIVATE RELEASES="${CMAKE_CURRENT_SOURCE_DIR}")
