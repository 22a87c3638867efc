add_library(sharedio_own_fmt OBJECT own_fmt.cpp)
target_link_libraries(sharedio_own_fmt PRIVATE fmt::fmt)
target_compile_options(sharedio_own_fmt PRIVATE -fno-inline -fno-lto)
set_target_properties(sharedio_own_fmt PROPERTIES
  UNITY_BUILD_CODE_BEFORE_INCLUDE "// NOLINTNEXTLINE(bugprone-suspicious-include)")
