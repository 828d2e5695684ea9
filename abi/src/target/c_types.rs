//! The sizes of the C library's types, with one column for each target.
//!
//! The plugin may be compiling for another machine, so it cannot ask its own compiler for them. The
//! `libc_rows` test holds the columns to the C headers.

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

// The columns are: x86-64 Linux, AArch64 Linux.
c_types! {
    Byte = "char" [1, 1],
    Int = "int" [4, 4],
    Long = "long" [8, 8],
    Size = "size_t" [8, 8],
    Pointer = "void *" [8, 8],
    WideCharacter = "wchar_t" [4, 4],
    Float = "float" [4, 4],
    Double = "double" [8, 8],
    LongDouble = "long double" [16, 16],

    Time = "time_t" [8, 8],
    Timespec = "struct timespec" [16, 16],
    Timeval = "struct timeval" [16, 16],
    Timeb = "struct timeb" [16, 16],
    Tm = "struct tm" [56, 56],
    Tms = "struct tms" [32, 32],
    Itimerspec = "struct itimerspec" [32, 32],
    Itimerval = "struct itimerval" [32, 32],
    ClockId = "clockid_t" [4, 4],
    TimerId = "timer_t" [8, 8],

    ThreadId = "pthread_t" [8, 8],
    ThreadKey = "pthread_key_t" [4, 4],
    Mutex = "pthread_mutex_t" [40, 48],
    RwLock = "pthread_rwlock_t" [56, 56],
    Condition = "pthread_cond_t" [48, 48],
    Barrier = "pthread_barrier_t" [32, 32],
    SpinLock = "pthread_spinlock_t" [4, 4],
    Semaphore = "sem_t" [32, 32],
    SchedParam = "struct sched_param" [4, 4],

    ProcessId = "pid_t" [4, 4],
    UserId = "uid_t" [4, 4],
    GroupId = "gid_t" [4, 4],
    Rlimit = "struct rlimit" [16, 16],
    Rusage = "struct rusage" [144, 144],
    Sysinfo = "struct sysinfo" [112, 112],
    Utsname = "struct utsname" [390, 390],
    TaskName = "((struct elf_prpsinfo *)0)->pr_fname" [16, 16],
    CapabilityHeader = "struct __user_cap_header_struct" [8, 8],
    CapabilityData = "struct __user_cap_data_struct" [12, 12],
    Registers = "struct user_regs_struct" [216, 272],
    FloatRegisters = "elf_fpregset_t" [512, 528],
    ShmidDs = "struct shmid_ds" [112, 112],
    ShmLimits = "struct shminfo" [72, 72],
    ShmUsage = "struct shm_info" [48, 48],

    SignalSet = "sigset_t" [128, 128],
    KernelSignalSet = "char[_NSIG / 8]" [8, 8],
    SignalAction = "struct sigaction" [152, 152],
    SignalInfo = "siginfo_t" [128, 128],
    SignalStack = "stack_t" [24, 24],

    Stat = "struct stat" [144, 128],
    Statx = "struct statx" [256, 256],
    Statfs = "struct statfs" [120, 120],
    Statvfs = "struct statvfs" [112, 112],
    FileHandle = "struct file_handle" [8, 8],
    FileLock = "struct flock" [32, 32],
    FilePosition = "fpos_t" [16, 16],
    Offset = "off_t" [8, 8],
    StreamBuffer = "char[BUFSIZ]" [8192, 8192],
    Iovec = "struct iovec" [16, 16],
    EpollEvent = "struct epoll_event" [12, 16],
    EventCount = "eventfd_t" [8, 8],
    Termios = "struct termios" [60, 60],
    WindowSize = "struct winsize" [8, 8],
    Glob = "glob_t" [72, 72],
    MountEntry = "struct mntent" [40, 40],

    SocketStorage = "struct sockaddr_storage" [128, 128],
    InAddr = "struct in_addr" [4, 4],
    In6Addr = "struct in6_addr" [16, 16],
    EtherAddr = "struct ether_addr" [6, 6],
    AddrInfo = "struct addrinfo" [48, 48],
    InterfaceRequest = "struct ifreq" [40, 40],
    HostEntry = "struct hostent" [32, 32],
    ProtocolEntry = "struct protoent" [24, 24],
    ServiceEntry = "struct servent" [32, 32],
    UserEntry = "struct passwd" [48, 48],
    GroupEntry = "struct group" [32, 32],
    LoginEntry = "struct utmpx" [384, 400],

    ShiftState = "mbstate_t" [8, 8],
    Regex = "regex_t" [64, 64],
    RegexMatch = "regmatch_t" [8, 8],
    WordList = "wordexp_t" [24, 24],
    Obstack = "struct obstack" [88, 88],
    RandomData = "struct random_data" [48, 48],
    Drand48Data = "struct drand48_data" [24, 24],
}
