//! Tests of an installed prefix.
