//! Builds the plugins and the runtime, and lays out a prefix.
