//! Clocks, calendars and timers.

use crate::libc_calls::words::*;

#[rustfmt::skip]
pub const ROWS: &[Function] = &[
    narrow("time", "l=p", &[updates(0, Time)]),
    narrow("gettimeofday", "i=pp", &[fills(0, Timeval)]),
    narrow("ftime", "i=p", &[updates(0, Timeb)]),
    narrow("times", "l=p", &[fills_if(NotNegative, 0, Tms)]),
    narrow("timespec_get", "i=pi", &[fills_if(Positive, 0, Timespec)]),
    narrow("timespec_getres", "i=pi", &[fills_if(Positive, 0, Timespec)]),
    narrow("clock_getres", "i=ip", &[fills(1, Timespec)]),
    narrow("clock_settime", "i=ip", &[reads(1, Timespec)]),
    narrow("clock_getcpuclockid", "i=ip", &[fills(1, ClockId)]),
    narrow("nanosleep", "i=pp", &[reads(0, Timespec), fills_if(Interrupted, 1, Timespec)]),
    // A sleep until an absolute time stores no remainder.
    narrow("clock_nanosleep", "i=iipp", &[reads(2, Timespec)]),

    narrow("asctime", "p=p", &[reads(0, Tm)]),
    narrow("asctime_r", "p=pp", &[reads(0, Tm), text_if(Positive, 1, None)]),
    narrow("ctime", "p=p", &[reads(0, Time)]),
    narrow("gmtime", "p=p", &[reads(0, Time)]),
    narrow("localtime", "p=p", &[reads(0, Time)]),
    narrow("ctime_r", "p=pp", &[reads(0, Time), text_if(Positive, 1, None)]),
    narrow("mktime", "l=p", &[updates(0, Tm)]),
    narrow("timegm", "l=p", &[updates(0, Tm)]),
    narrow("strptime", "p=ppp", &[text(1), span(Read, 0, Byte, BeforeResult, Positive), fills_if(Positive, 2, Tm)]),

    narrow("getitimer", "i=ip", &[fills(1, Itimerval)]),
    narrow("setitimer", "i=ipp", &[reads(1, Itimerval), fills(2, Itimerval)]),
    narrow("timer_create", "i=ipp", &[fills(2, TimerId)]),
    narrow("timer_gettime", "i=pp", &[fills(1, Itimerspec)]),
    narrow("timer_settime", "i=pipp", &[reads(2, Itimerspec), fills(3, Itimerspec)]),
    narrow("timerfd_gettime", "i=ip", &[fills(1, Itimerspec)]),
    narrow("timerfd_settime", "i=iipp", &[reads(2, Itimerspec), fills(3, Itimerspec)]),
];
