//! `sigaction` and `signal`, through which a program installs handlers.

use crate::sys::signal_calls::{sigaction, signal};

exported_jump!("sigaction", sigaction);
exported_jump!("signal", signal);
