//! Threads, and the objects by which they synchronize.
//!
//! Such an object is checked only before the call: once it is unlocked or posted, another thread may
//! free it. Programs have their own `sem_wait` and `mtx_lock`, so those are not checked inline.

use crate::libc_calls::words::*;

const MUTEX: &[Rule] = &[Object(Write, 0, Mutex)];
const RW_LOCK: &[Rule] = &[Object(Write, 0, RwLock)];
const INT_ATTRIBUTE: &[Rule] = &[Object(Write, 1, Int)];
const SIZE_ATTRIBUTE: &[Rule] = &[Object(Write, 1, Size)];

#[rustfmt::skip]
pub const ROWS: &[Function] = &[
    narrow("pthread_mutex_init", "i=pp", MUTEX),
    narrow("pthread_mutex_destroy", "i=p", MUTEX),
    narrow("pthread_mutex_lock", "i=p", MUTEX),
    narrow("pthread_mutex_trylock", "i=p", MUTEX),
    narrow("pthread_mutex_unlock", "i=p", MUTEX),
    narrow("pthread_mutex_consistent", "i=p", MUTEX),
    // The deadline of a lock that is free is never read.
    narrow("pthread_mutex_timedlock", "i=pp", MUTEX),
    narrow("pthread_mutex_clocklock", "i=pip", MUTEX),
    narrow("pthread_rwlock_init", "i=pp", RW_LOCK),
    narrow("pthread_rwlock_timedrdlock", "i=pp", RW_LOCK),
    narrow("pthread_rwlock_timedwrlock", "i=pp", RW_LOCK),
    narrow("pthread_rwlock_destroy", "i=p", RW_LOCK),
    narrow("pthread_rwlock_rdlock", "i=p", RW_LOCK),
    narrow("pthread_rwlock_wrlock", "i=p", RW_LOCK),
    narrow("pthread_rwlock_tryrdlock", "i=p", RW_LOCK),
    narrow("pthread_rwlock_trywrlock", "i=p", RW_LOCK),
    narrow("pthread_rwlock_unlock", "i=p", RW_LOCK),
    narrow("pthread_rwlock_clockrdlock", "i=pip", RW_LOCK),
    narrow("pthread_rwlock_clockwrlock", "i=pip", RW_LOCK),
    narrow("pthread_cond_init", "i=pp", &[Object(Write, 0, Condition)]),
    narrow("pthread_cond_destroy", "i=p", &[Object(Write, 0, Condition)]),
    narrow("pthread_cond_signal", "i=p", &[Object(Write, 0, Condition)]),
    narrow("pthread_cond_broadcast", "i=p", &[Object(Write, 0, Condition)]),
    narrow("pthread_cond_wait", "i=pp", &[Object(Write, 0, Condition), Object(Write, 1, Mutex)]),
    narrow("pthread_cond_timedwait", "i=ppp", &[Object(Write, 0, Condition), Object(Write, 1, Mutex), reads(2, Timespec)]),
    narrow("pthread_cond_clockwait", "i=ppip", &[Object(Write, 0, Condition), Object(Write, 1, Mutex), reads(3, Timespec)]),
    narrow("pthread_barrier_init", "i=ppi", &[Object(Write, 0, Barrier)]),
    narrow("pthread_barrier_wait", "i=p", &[Object(Write, 0, Barrier)]),
    narrow("pthread_barrier_destroy", "i=p", &[Object(Write, 0, Barrier)]),
    narrow("pthread_spin_init", "i=pi", &[Object(Write, 0, SpinLock)]),
    narrow("pthread_spin_lock", "i=p", &[Object(Write, 0, SpinLock)]),
    narrow("pthread_spin_trylock", "i=p", &[Object(Write, 0, SpinLock)]),
    narrow("pthread_spin_unlock", "i=p", &[Object(Write, 0, SpinLock)]),

    narrow("sem_init", "i=pii", &[updates(0, Semaphore)]),
    narrow("sem_destroy", "i=p", &[updates(0, Semaphore)]),
    narrow("sem_post", "i=p", &[updates(0, Semaphore)]),
    narrow("sem_wait", "i=p", &[updates(0, Semaphore)]),
    narrow("sem_trywait", "i=p", &[updates(0, Semaphore)]),
    narrow("sem_timedwait", "i=pp", &[updates(0, Semaphore), reads(1, Timespec)]),
    narrow("sem_clockwait", "i=pip", &[updates(0, Semaphore), reads(2, Timespec)]),
    narrow("sem_getvalue", "i=pp", &[reads(0, Semaphore), updates(1, Int)]),
    narrow("sem_open", "p=pi.", &[text(0)]),
    narrow("sem_unlink", "i=p", &[text(0)]),

    narrow("mtx_init", "i=pi", &[updates(0, Mutex)]),
    narrow("mtx_lock", "i=p", &[updates(0, Mutex)]),
    narrow("mtx_trylock", "i=p", &[updates(0, Mutex)]),
    narrow("mtx_unlock", "i=p", &[updates(0, Mutex)]),
    narrow("mtx_timedlock", "i=pp", &[updates(0, Mutex)]),
    narrow("cnd_init", "i=p", &[updates(0, Condition)]),
    narrow("cnd_signal", "i=p", &[updates(0, Condition)]),
    narrow("cnd_broadcast", "i=p", &[updates(0, Condition)]),
    narrow("cnd_wait", "i=pp", &[updates(0, Condition), updates(1, Mutex)]),
    narrow("cnd_timedwait", "i=ppp", &[updates(0, Condition), updates(1, Mutex), reads(2, Timespec)]),

    // The identifier is stored before the thread starts, and the thread may free it.
    narrow("pthread_create", "i=pppp", &[updates(0, ThreadId)]).calls_back(),
    narrow("pthread_join", "i=lp", &[fills(1, Pointer)]),
    narrow("pthread_tryjoin_np", "i=lp", &[fills(1, Pointer)]),
    narrow("pthread_timedjoin_np", "i=lpp", &[fills(1, Pointer)]),
    narrow("pthread_clockjoin_np", "i=lpip", &[fills(1, Pointer)]),
    narrow("pthread_key_create", "i=pp", &[fills(0, ThreadKey)]),
    narrow("pthread_getname_np", "i=lpl", &[text_if(Zero, 1, Some(2))]),
    narrow("pthread_setname_np", "i=lp", &[text(1)]),
    narrow("pthread_getaffinity_np", "i=llp", &[span(Write, 2, Byte, Given(1), Zero)]),
    narrow("pthread_getcpuclockid", "i=lp", &[fills(1, ClockId)]),
    narrow("pthread_getschedparam", "i=lpp", &[fills(1, Int), fills(2, SchedParam)]),
    narrow("pthread_setcancelstate", "i=ip", &[updates(1, Int)]),
    narrow("pthread_setcanceltype", "i=ip", &[updates(1, Int)]),

    narrow("pthread_attr_getaffinity_np", "i=plp", &[span(Write, 2, Byte, Given(1), Zero)]),
    narrow("pthread_attr_getschedparam", "i=pp", &[Object(Write, 1, SchedParam)]),
    narrow("pthread_attr_getstack", "i=ppp", &[Object(Write, 1, Pointer), Object(Write, 2, Size)]),
    narrow("pthread_attr_getguardsize", "i=pp", SIZE_ATTRIBUTE),
    narrow("pthread_attr_getstacksize", "i=pp", SIZE_ATTRIBUTE),
    narrow("pthread_attr_getdetachstate", "i=pp", INT_ATTRIBUTE),
    narrow("pthread_attr_getinheritsched", "i=pp", INT_ATTRIBUTE),
    narrow("pthread_attr_getschedpolicy", "i=pp", INT_ATTRIBUTE),
    narrow("pthread_attr_getscope", "i=pp", INT_ATTRIBUTE),
    narrow("pthread_barrierattr_getpshared", "i=pp", INT_ATTRIBUTE),
    narrow("pthread_condattr_getpshared", "i=pp", INT_ATTRIBUTE),
    narrow("pthread_mutexattr_getprioceiling", "i=pp", INT_ATTRIBUTE),
    narrow("pthread_mutexattr_getprotocol", "i=pp", INT_ATTRIBUTE),
    narrow("pthread_mutexattr_getpshared", "i=pp", INT_ATTRIBUTE),
    narrow("pthread_mutexattr_getrobust", "i=pp", INT_ATTRIBUTE),
    narrow("pthread_mutexattr_gettype", "i=pp", INT_ATTRIBUTE),
    narrow("pthread_rwlockattr_getkind_np", "i=pp", INT_ATTRIBUTE),
    narrow("pthread_rwlockattr_getpshared", "i=pp", INT_ATTRIBUTE),
    narrow("pthread_condattr_getclock", "i=pp", &[Object(Write, 1, ClockId)]),
];
