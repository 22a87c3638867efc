sharedio_library(sharedio_arguments sharedio_os)
target_link_libraries(sharedio_arguments PRIVATE CLI11::CLI11)
target_compile_definitions(sharedio_arguments PRIVATE SHAREDIO_VERSION="${PROJECT_VERSION}")
