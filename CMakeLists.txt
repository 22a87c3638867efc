cmake_minimum_required(VERSION 3.20)
project(slurm-sharedio VERSION 0.2.0 LANGUAGES CXX)

# EL8's newer Boost has no CMake files where CMake looks, so FindBoost stays in use.
if(POLICY CMP0167)
  cmake_policy(SET CMP0167 OLD)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")

option(BUILD_TESTING "Build the tests and benchmarks" ON)
option(SHAREDIO_WERROR "Treat compiler warnings as errors" OFF)
set(SLURM_PLUGIN_DIR "lib/slurm" CACHE STRING "Slurm's PluginDir, absolute or under the prefix")

# A folder compiled as one unit is quicker to build, and slower to rebuild after a change.
if(NOT BUILD_TESTING)
  set(CMAKE_UNITY_BUILD ON CACHE BOOL "Compile each folder as one unit")
endif()
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
if(CMAKE_UNITY_BUILD)
  # GCC would take each included .cpp for a header, in which a file's own types are a mistake.
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endif()

# -fPIC for programs too, since one precompiled header serves all. The linker drops the parts of a
# unit that a program does not call.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -fPIC -ffunction-sections
                    $<$<BOOL:${SHAREDIO_WERROR}>:-Werror>)
# GCC spends a tenth of its time collecting garbage, unless it may use 512 MB first.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=524288>)
add_link_options(LINKER:--as-needed LINKER:--gc-sections)
include_directories(${PROJECT_SOURCE_DIR})

find_package(Threads REQUIRED)
find_package(Boost 1.74 REQUIRED)
# Include only fmt/core.h: with 8.1, a unity build fails where fmt/format.h follows its use.
find_package(fmt 8.1 REQUIRED)
find_package(nlohmann_json 3.9 REQUIRED)
find_package(CLI11 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(ibverbs REQUIRED IMPORTED_TARGET libibverbs)
pkg_check_modules(munge REQUIRED IMPORTED_TARGET munge)
pkg_check_modules(nettle REQUIRED IMPORTED_TARGET nettle)
find_path(SLURM_INCLUDE_DIR slurm/spank.h REQUIRED)
find_library(SLURM_LIBRARY slurm REQUIRED)
find_program(SLURM_SCONTROL scontrol REQUIRED)

# A target that holds nothing but a precompiled header. No header of ours is among the arguments, so
# no edit outdates it.
function(sharedio_precompile name)
  file(CONFIGURE OUTPUT empty.cpp CONTENT "")
  add_library(${name} OBJECT ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
  target_link_libraries(${name} PRIVATE fmt::fmt nlohmann_json::nlohmann_json)
  target_precompile_headers(${name} PRIVATE ${ARGN})
  set_target_properties(${name} PROPERTIES UNITY_BUILD OFF)
endfunction()
sharedio_precompile(sharedio_headers
  <algorithm> <charconv> <chrono> <filesystem> <functional> <map> <memory> <optional> <set> <string>
  <thread> <unordered_map> <unordered_set> <variant> <vector> <fmt/core.h> <nlohmann/json.hpp>)

# Compiles a target from the precompiled header of another.
function(sharedio_compile name headers)
  target_precompile_headers(${name} REUSE_FROM ${headers})
  target_link_libraries(${name} PRIVATE fmt::fmt nlohmann_json::nlohmann_json)
  set_target_properties(${name} PROPERTIES
    UNITY_BUILD_CODE_BEFORE_INCLUDE "// NOLINTNEXTLINE(bugprone-suspicious-include)")
endfunction()

# A folder is a static library of its sources. The arguments are the libraries that it uses.
function(sharedio_library name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/main.cpp$")
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARGN})
  sharedio_compile(${name} sharedio_headers)
endfunction()

# Programs find each other relative to their own path, so the build tree mirrors the prefix.
function(sharedio_program name directory)
  add_executable(${name} ${ARGN})
  set_target_properties(${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${directory}
    INSTALL_RPATH_USE_LINK_PATH ON)
  sharedio_compile(${name} sharedio_headers)
  install(TARGETS ${name} DESTINATION ${directory})
endfunction()

# A plugin exports what Slurm looks up, and nothing of the libraries in it.
function(sharedio_plugin name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_library(${name} MODULE ${sources})
  set_target_properties(${name} PROPERTIES
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/slurm)
  target_include_directories(${name} SYSTEM PRIVATE ${SLURM_INCLUDE_DIR})
  # sbatch and srun load it under the user's LD_LIBRARY_PATH, which may hold an older C++ runtime.
  target_link_libraries(${name} PRIVATE sharedio_own_fmt ${ARGN})
  target_link_options(${name} PRIVATE -static-libstdc++ -static-libgcc)
  target_link_options(${name} PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/plugin/exports.map)
  # Slurm unloads a plugin right after its hook, when a thread that watched a helper may still run.
  target_link_options(${name} PRIVATE LINKER:-z,nodelete)
  sharedio_compile(${name} sharedio_headers)
  install(TARGETS ${name} DESTINATION ${SLURM_PLUGIN_DIR})
endfunction()

# Adds every folder under the current one that has a CMakeLists.txt.
function(sharedio_add_folders)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endfunction()

add_subdirectory(common)
add_subdirectory(daemon)
add_subdirectory(plugin)
add_subdirectory(conf)
add_subdirectory(docs)
add_subdirectory(packaging)
if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
