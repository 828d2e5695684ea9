//! Compares checked programs with plain and AddressSanitizer builds.
