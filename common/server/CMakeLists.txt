sharedio_library(sharedio_server sharedio_ipc Boost::headers Threads::Threads)
