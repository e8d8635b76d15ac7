//! `native=y`: the C and C++ frames of a sample.
