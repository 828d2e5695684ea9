//! `__interceptor_NAME`, which a program's own `NAME` calls to get at the function that it hides.

// Each of these does what our entry point would have done.
jumps_to_own! {
    "__interceptor_", [
        malloc calloc realloc reallocarray free memalign aligned_alloc posix_memalign valloc pvalloc
        malloc_usable_size pthread_create
    ]
}

// The runtime checks these where checked code calls them, so they lead straight to the C library.
lazy_jumps! {
    "__interceptor_", crate::sys::interpose::original_or_abort, [
        abort accept accept4 asprintf atoi atol atoll backtrace bcmp bind clock_gettime close
        closedir connect dlclose dlopen epoll_wait fclose fdopen fflush fgets fopen fopen64 fork
        fprintf fputs fread freopen fstat fwrite getaddrinfo getcwd getdelim getenv gethostbyname
        getline getpwnam getpwuid getrandom getsockopt gettimeofday index ioctl localtime
        localtime_r longjmp lstat memchr memcmp memcpy memmem memmove memrchr memset mmap mmap64
        mprotect munmap nanosleep open open64 opendir pclose poll popen pread pread64 printf
        pthread_detach pthread_exit pthread_join pthread_mutex_lock pthread_mutex_unlock
        pthread_sigmask puts pwrite pwrite64 qsort read readdir readlink readv realpath recv
        recvfrom recvmsg send sendmsg sendto setlocale sigaction sigaltstack siglongjmp signal
        sigprocmask snprintf sprintf sscanf stat strcasecmp strcat strchr strcmp strcpy strcspn
        strdup strerror strlen strncasecmp strncat strncmp strncpy strndup strnlen strpbrk strrchr
        strspn strstr strtok strtol strtoll swapcontext time vasprintf vfork vfprintf vprintf
        vsnprintf vsprintf wait waitpid wcslen write writev
    ]
}
