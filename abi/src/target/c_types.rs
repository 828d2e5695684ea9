//! The sizes of the C library's types, with one column for each target.
//!
//! The plugin may be compiling for another machine, so it cannot ask its own compiler for them. The
//! `libc_rows` test holds the column of the machine that it runs on to the C headers.

use super::Target;

macro_rules! c_types {
    ($($name:ident = $spelling:literal $sizes:expr,)*) => {
        /// A C type of fixed size that a library function reads or fills through a pointer.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum LibcStruct {
            $(#[doc = concat!("`", $spelling, "`.")] $name,)*
        }

        impl LibcStruct {
            /// Each type, with the operand of `sizeof` that gives its size in C.
            pub const SPELLINGS: &[(LibcStruct, &str)] = &[$((LibcStruct::$name, $spelling)),*];

            pub(super) const fn sizes(self) -> [usize; Target::ALL.len()] {
                match self {
                    $(LibcStruct::$name => $sizes,)*
                }
            }
        }
    };
}

// The columns are: x86-64 Linux.
c_types! {
    Byte = "char" [1],
    Int = "int" [4],
    Long = "long" [8],
    Size = "size_t" [8],
    Pointer = "void *" [8],
    WideCharacter = "wchar_t" [4],
    Float = "float" [4],
    Double = "double" [8],
    LongDouble = "long double" [16],

    Time = "time_t" [8],
    Timespec = "struct timespec" [16],
    Timeval = "struct timeval" [16],
    Timeb = "struct timeb" [16],
    Tm = "struct tm" [56],
    Tms = "struct tms" [32],
    Itimerspec = "struct itimerspec" [32],
    Itimerval = "struct itimerval" [32],
    ClockId = "clockid_t" [4],
    TimerId = "timer_t" [8],

    ThreadId = "pthread_t" [8],
    ThreadKey = "pthread_key_t" [4],
    Mutex = "pthread_mutex_t" [40],
    RwLock = "pthread_rwlock_t" [56],
    Condition = "pthread_cond_t" [48],
    Barrier = "pthread_barrier_t" [32],
    SpinLock = "pthread_spinlock_t" [4],
    Semaphore = "sem_t" [32],
    SchedParam = "struct sched_param" [4],

    ProcessId = "pid_t" [4],
    UserId = "uid_t" [4],
    GroupId = "gid_t" [4],
    Rlimit = "struct rlimit" [16],
    Rusage = "struct rusage" [144],
    Sysinfo = "struct sysinfo" [112],
    Utsname = "struct utsname" [390],
    TaskName = "((struct elf_prpsinfo *)0)->pr_fname" [16],
    CapabilityHeader = "struct __user_cap_header_struct" [8],
    CapabilityData = "struct __user_cap_data_struct" [12],
    Registers = "struct user_regs_struct" [216],
    FloatRegisters = "struct user_fpregs_struct" [512],
    ShmidDs = "struct shmid_ds" [112],
    ShmLimits = "struct shminfo" [72],
    ShmUsage = "struct shm_info" [48],

    SignalSet = "sigset_t" [128],
    KernelSignalSet = "char[_NSIG / 8]" [8],
    SignalAction = "struct sigaction" [152],
    SignalInfo = "siginfo_t" [128],
    SignalStack = "stack_t" [24],

    Stat = "struct stat" [144],
    Statx = "struct statx" [256],
    Statfs = "struct statfs" [120],
    Statvfs = "struct statvfs" [112],
    FileHandle = "struct file_handle" [8],
    FileLock = "struct flock" [32],
    FilePosition = "fpos_t" [16],
    Offset = "off_t" [8],
    StreamBuffer = "char[BUFSIZ]" [8192],
    Iovec = "struct iovec" [16],
    EpollEvent = "struct epoll_event" [12],
    EventCount = "eventfd_t" [8],
    Termios = "struct termios" [60],
    WindowSize = "struct winsize" [8],
    Glob = "glob_t" [72],
    MountEntry = "struct mntent" [40],

    SocketStorage = "struct sockaddr_storage" [128],
    InAddr = "struct in_addr" [4],
    In6Addr = "struct in6_addr" [16],
    EtherAddr = "struct ether_addr" [6],
    AddrInfo = "struct addrinfo" [48],
    InterfaceRequest = "struct ifreq" [40],
    HostEntry = "struct hostent" [32],
    ProtocolEntry = "struct protoent" [24],
    ServiceEntry = "struct servent" [32],
    UserEntry = "struct passwd" [48],
    GroupEntry = "struct group" [32],
    LoginEntry = "struct utmpx" [384],

    ShiftState = "mbstate_t" [8],
    Regex = "regex_t" [64],
    RegexMatch = "regmatch_t" [8],
    WordList = "wordexp_t" [24],
    Obstack = "struct obstack" [88],
    RandomData = "struct random_data" [48],
    Drand48Data = "struct drand48_data" [24],
}
