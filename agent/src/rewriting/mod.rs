//! Rewrites classes as they load, for the modes that JVMTI has no cheap event for.
