sharedio_library(sharedio_partner sharedio_config sharedio_ipc Boost::headers Threads::Threads
                 PkgConfig::munge PkgConfig::nettle)
