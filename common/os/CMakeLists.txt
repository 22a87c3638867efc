sharedio_library(sharedio_os sharedio_core Threads::Threads)
