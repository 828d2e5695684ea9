// Stand-ins for the functions that a test may not really call, or that some versions of glibc lack.
//
// They are built without checks, so their callers take them for the library's. Each gives the result of
// a call that worked, and stores whatever the rules look at afterwards.
char *strcpy(char *, const char *);

#define RETURNS(result, name) long name() { return result; }

// These would ask a name service, the system's logger or a terminal.
RETURNS(0, getpwnam) RETURNS(0, getpwnam_r) RETURNS(0, getpwuid_r) RETURNS(0, getpwent_r)
RETURNS(0, getgrnam) RETURNS(0, getgrnam_r) RETURNS(0, getgrgid_r) RETURNS(0, getgrent_r)
RETURNS(0, gethostbyname) RETURNS(0, gethostbyname2) RETURNS(0, gethostbyaddr)
RETURNS(0, gethostbyname_r) RETURNS(0, gethostbyname2_r) RETURNS(0, gethostbyaddr_r)
RETURNS(0, gethostent_r) RETURNS(0, getnetbyname) RETURNS(0, getprotobyname)
RETURNS(0, getprotobyname_r) RETURNS(0, getprotobynumber_r) RETURNS(0, getprotoent_r)
RETURNS(0, getservbyname_r) RETURNS(0, getservbyport_r) RETURNS(0, getservent_r)
RETURNS(0, ether_hostton) RETURNS(0, getifaddrs) RETURNS(1, if_nametoindex)
RETURNS(0, syslog) RETURNS(0, vsyslog) RETURNS(0, getpass)
int ether_ntohost(char *name) { return !strcpy(name, "host"); }
char *if_indextoname(int index, char *name) { return strcpy(name, "lo"); }
int getgrouplist(char *user, int group, int *groups, int *count) {
    *count = 3;
    return -1;
}

// These would change the system, or need a privilege or a certain file system.
RETURNS(0, initgroups) RETURNS(0, pututxline) RETURNS(0, clock_settime) RETURNS(0, capset)
RETURNS(0, sem_open) RETURNS(0, sem_unlink) RETURNS(0, shmctl) RETURNS(0, ptrace)
RETURNS(0, msgsnd) RETURNS(3, msgrcv) RETURNS(2, getgroups)
RETURNS(0, name_to_handle_at) RETURNS(3, open_by_handle_at)
RETURNS(3, getxattr) RETURNS(3, lgetxattr) RETURNS(3, fgetxattr)
RETURNS(3, listxattr) RETURNS(3, llistxattr) RETURNS(3, flistxattr)
RETURNS(3, process_vm_readv) RETURNS(3, process_vm_writev)

// These depend on the version of glibc or of the kernel.
RETURNS(0, __xstat) RETURNS(0, __lxstat) RETURNS(0, __fxstat) RETURNS(0, __isoc23_strtoimax)
RETURNS(2, strlcpy) RETURNS(2, strlcat) RETURNS(2, wcslcpy) RETURNS(2, wcslcat)
RETURNS(0, memset_explicit) RETURNS(3, openat2) RETURNS(1, epoll_pwait2)
RETURNS(0, pidfd_spawn) RETURNS(0, pidfd_spawnp) RETURNS(0, posix_spawnattr_getcgroup_np)
RETURNS(0, sched_getattr) RETURNS(0, sched_setattr)
