//! What the symbol files of system profilers need from Linux.
