//! The runtime that checked programs link.
