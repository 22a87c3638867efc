find_package(GTest REQUIRED)

# Tests are not optimized and need GoogleTest, so they have a precompiled header of their own.
# A distribution's flags ask for _FORTIFY_SOURCE, which glibc refuses without optimization.
sharedio_precompile(sharedio_test_headers <chrono> <filesystem> <fmt/core.h> <gmock/gmock.h>)
target_link_libraries(sharedio_test_headers PRIVATE GTest::gmock GTest::gtest_main)
target_compile_options(sharedio_test_headers PRIVATE -O0 -Wp,-U_FORTIFY_SOURCE)

# A folder here is one test program. The arguments are the libraries that it tests.
function(sharedio_unit_tests name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE GTest::gmock GTest::gtest_main ${ARGN})
  target_compile_options(${name} PRIVATE -O0 -Wp,-U_FORTIFY_SOURCE)
  sharedio_compile(${name} sharedio_test_headers)
  add_test(NAME ${name} COMMAND ${name})
endfunction()
sharedio_add_folders()
