//! `__interceptor_NAME`, which a program's own `NAME` calls to get at the function that it hides.

use std::ffi::{CStr, c_char};

use crate::base::log;
use crate::entry::ownership::{allocation_functions, owns_malloc};
use crate::sys::interpose::original;

/// Where `__interceptor_NAME` leads. The runtime checks most functions where checked code calls them,
/// so that is the C library. The next definition would not do, since it may be the caller.
unsafe extern "C" fn resolve(name: *const c_char) -> usize {
    // SAFETY: `lazy_jumps` passes a C string.
    let name = unsafe { CStr::from_ptr(name) };
    let own = allocation_functions().into_iter().find(|row| row.0 == name).map(|row| row.1);
    own.filter(|_| owns_malloc()).or_else(|| original(name)).or(own).unwrap_or_else(|| {
        let name = name.to_string_lossy();
        log::error(format_args!("__interceptor_{name} needs a shared C library that has {name}"));
        std::process::abort()
    })
}

lazy_jumps! {
    "__interceptor_", resolve, [
        abort accept accept4 aligned_alloc asprintf atoi atol atoll backtrace bcmp bind calloc
        clock_gettime close closedir connect dlclose dlopen epoll_wait fclose fdopen fflush fgets
        fopen fopen64 fork fprintf fputs fread free freopen fstat fwrite getaddrinfo getcwd getdelim
        getenv gethostbyname getline getpwnam getpwuid getrandom getsockopt gettimeofday index ioctl
        localtime localtime_r longjmp lstat malloc malloc_usable_size memalign memchr memcmp memcpy
        memmem memmove memrchr memset mmap mmap64 mprotect munmap nanosleep open open64 opendir
        pclose poll popen posix_memalign pread pread64 printf pthread_create pthread_detach
        pthread_exit pthread_join pthread_mutex_lock pthread_mutex_unlock pthread_sigmask puts
        pvalloc pwrite pwrite64 qsort read readdir readlink readv realloc reallocarray realpath recv
        recvfrom recvmsg send sendmsg sendto setlocale sigaction sigaltstack siglongjmp signal
        sigprocmask snprintf sprintf sscanf stat strcasecmp strcat strchr strcmp strcpy strcspn
        strdup strerror strlen strncasecmp strncat strncmp strncpy strndup strnlen strpbrk strrchr
        strspn strstr strtok strtol strtoll swapcontext time valloc vasprintf vfork vfprintf vprintf
        vsnprintf vsprintf wait waitpid wcslen write writev
    ]
}
