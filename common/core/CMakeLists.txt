sharedio_library(sharedio_core fmt::fmt)
