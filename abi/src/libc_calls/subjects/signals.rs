//! Signals.
//!
//! glibc uses only the start of a `sigset_t`. The whole counts where AddressSanitizer counts it, and
//! the part that the kernel knows elsewhere.

use crate::libc_calls::words::*;

#[rustfmt::skip]
pub const ROWS: &[Function] = &[
    narrow("sigaction", "i=ipp", &[reads(1, SignalAction), fills(2, SignalAction)]),
    narrow("sigaltstack", "i=pp", &[reads(0, SignalStack), fills(1, SignalStack)]),
    narrow("sigemptyset", "i=p", &[fills(0, SignalSet)]),
    narrow("sigfillset", "i=p", &[fills(0, SignalSet)]),
    narrow("sigpending", "i=p", &[fills(0, SignalSet)]),
    narrow("sigaddset", "i=pi", &[fills(0, KernelSignalSet)]),
    narrow("sigdelset", "i=pi", &[fills(0, KernelSignalSet)]),
    narrow("sigismember", "i=pi", &[span(Read, 0, KernelSignalSet, Exactly(1), NotNegative)]),
    narrow("sigandset", "i=ppp", &[reads(1, SignalSet), reads(2, SignalSet), fills(0, SignalSet)]),
    narrow("sigorset", "i=ppp", &[reads(1, SignalSet), reads(2, SignalSet), fills(0, SignalSet)]),
    narrow("sigprocmask", "i=ipp", &[reads(1, SignalSet), fills(2, SignalSet)]),
    narrow("pthread_sigmask", "i=ipp", &[reads(1, SignalSet), fills(2, SignalSet)]),
    narrow("sigsuspend", "i=p", &[reads(0, KernelSignalSet)]),
    narrow("signalfd", "i=ipi", &[reads(1, KernelSignalSet)]),
    narrow("sigwait", "i=pp", &[reads(0, SignalSet), fills(1, Int)]),
    narrow("sigwaitinfo", "i=pp", &[reads(0, SignalSet), fills_if(Positive, 1, SignalInfo)]),
    narrow("sigtimedwait", "i=ppp", &[reads(0, SignalSet), reads(2, Timespec), fills_if(Positive, 1, SignalInfo)]),
];
