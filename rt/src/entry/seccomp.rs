//! `prctl` and `syscall`, through which a program installs seccomp filters.

use crate::sys::seccomp_calls::{NEXT_SYSCALL, prctl, syscall};

filter_entry_points!(prctl, syscall, NEXT_SYSCALL);
