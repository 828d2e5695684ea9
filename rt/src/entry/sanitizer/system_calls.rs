//! `<sanitizer/linux_syscall_hooks.h>`, which a program calls around a system call of its own.
//!
//! The calls that move data are checked by the rules for the C library's functions of their names.

use coretrace_abi::libc_calls::{FUNCTIONS, find, slot};

use crate::checks::libc_calls::{ANY_ROW, Call};
use crate::sys::cpu::Caller;

/// Applies the rules for a call that has moved `result` bytes, or failed if that is negative.
///
/// # Safety
/// The rules of `name` need only its first three arguments, which these are.
unsafe fn check(name: &str, arguments: [usize; 3], result: usize, caller: Caller) {
    let Some((row, _)) = find(name) else { return };
    let mut slots = [0; slot::FIRST_ARGUMENT + 3];
    slots[slot::FIRST_ARGUMENT..].copy_from_slice(&arguments);
    // SAFETY: the caller's promise.
    unsafe { Call::new(&FUNCTIONS[row], &mut slots, caller) }.after::<ANY_ROW>(result);
}

/// These calls are about to read all of one buffer.
macro_rules! checked_before {
    ($($name:ident)*) => {$(
        entry_point!(concat!("__sanitizer_syscall_pre_impl_", stringify!($name)), 3, $name);
        empty_functions!(concat!("__sanitizer_syscall_post_impl_", stringify!($name)));
        unsafe extern "C" fn $name(file: usize, buffer: usize, size: usize, caller: Caller) {
            // SAFETY: these are the call's first arguments.
            unsafe { check(stringify!($name), [file, buffer, size], size, caller) }
        }
    )*};
}

/// Only the result of these calls tells which bytes they have touched.
macro_rules! checked_after {
    ($($name:ident)*) => {$(
        empty_functions!(concat!("__sanitizer_syscall_pre_impl_", stringify!($name)));
        entry_point!(concat!("__sanitizer_syscall_post_impl_", stringify!($name)), 4, $name);
        unsafe extern "C" fn $name(result: usize, a: usize, b: usize, c: usize, caller: Caller) {
            // SAFETY: these are the call's first arguments.
            unsafe { check(stringify!($name), [a, b, c], result, caller) }
        }
    )*};
}

checked_before!(write pwrite64 send sendto);
checked_after!(read pread64 readv preadv writev pwritev recvmsg sendmsg);

empty_functions! {
    prefixes "__sanitizer_syscall_pre_impl_" "__sanitizer_syscall_post_impl_"; [
        accept accept4 access acct add_key adjtimex alarm bdflush bind brk capget capset chdir chmod
        chown chown16 chroot clock_adjtime clock_getres clock_gettime clock_nanosleep clock_settime
        close connect creat delete_module dup dup2 dup3 epoll_create epoll_create1 epoll_ctl
        epoll_pwait epoll_pwait2 epoll_wait eventfd eventfd2 exit exit_group faccessat fanotify_init
        fanotify_mark fchdir fchmod fchmodat fchown fchown16 fchownat fcntl fcntl64 fdatasync
        fgetxattr flistxattr flock fork fremovexattr fsetxattr fstat fstat64 fstatat64 fstatfs
        fstatfs64 fsync ftruncate futex futimesat get_mempolicy get_robust_list getcpu getcwd
        getdents getdents64 getegid getegid16 geteuid geteuid16 getgid getgid16 getgroups
        getgroups16 gethostname getitimer getpeername getpgid getpgrp getpid getppid getpriority
        getresgid getresgid16 getresuid getresuid16 getrlimit getrusage getsid getsockname
        getsockopt gettid gettimeofday getuid getuid16 getxattr init_module inotify_add_watch
        inotify_init inotify_init1 inotify_rm_watch io_cancel io_destroy io_getevents io_setup
        io_submit ioctl ioperm ioprio_get ioprio_set ipc kexec_load keyctl kill lchown lchown16
        lgetxattr link linkat listen listxattr llistxattr llseek lookup_dcookie lremovexattr lseek
        lsetxattr lstat lstat64 madvise mbind migrate_pages mincore mkdir mkdirat mknod mknodat
        mlock mlockall mmap_pgoff mount move_pages mprotect mq_getsetattr mq_notify mq_open
        mq_timedreceive mq_timedsend mq_unlink mremap msgctl msgget msgrcv msgsnd msync munlock
        munlockall munmap name_to_handle_at nanosleep newfstat newfstatat newlstat newstat newuname
        ni_syscall nice old_getrlimit old_mmap old_readdir old_select oldumount olduname open
        open_by_handle_at openat pause pciconfig_iobase pciconfig_read pciconfig_write
        perf_event_open personality pipe pipe2 pivot_root poll ppoll prlimit64 process_vm_readv
        process_vm_writev pselect6 ptrace quotactl readlink readlinkat reboot recv recvfrom recvmmsg
        remap_file_pages removexattr rename renameat request_key restart_syscall rmdir rt_sigaction
        rt_sigpending rt_sigprocmask rt_sigqueueinfo rt_sigtimedwait rt_tgsigqueueinfo
        sched_get_priority_max sched_get_priority_min sched_getaffinity sched_getparam
        sched_getscheduler sched_rr_get_interval sched_setaffinity sched_setparam sched_setscheduler
        sched_yield select semctl semget semop semtimedop sendfile sendfile64 sendmmsg set_mempolicy
        set_robust_list set_tid_address setdomainname setfsgid setfsgid16 setfsuid setfsuid16 setgid
        setgid16 setgroups setgroups16 sethostname setitimer setns setpgid setpriority setregid
        setregid16 setresgid setresgid16 setresuid setresuid16 setreuid setreuid16 setrlimit setsid
        setsockopt settimeofday setuid setuid16 setxattr sgetmask shmat shmctl shmdt shmget shutdown
        sigaction sigaltstack signal signalfd signalfd4 sigpending sigprocmask socket socketcall
        socketpair splice spu_create spu_run ssetmask stat stat64 statfs statfs64 stime swapoff
        swapon symlink symlinkat sync syncfs sysctl sysfs sysinfo syslog tee tgkill time
        timer_create timer_delete timer_getoverrun timer_gettime timer_settime timerfd_create
        timerfd_gettime timerfd_settime times tkill truncate umask umount uname unlink unlinkat
        unshare uselib ustat utime utimensat utimes vfork vhangup vmsplice wait4 waitid waitpid
    ]
}
