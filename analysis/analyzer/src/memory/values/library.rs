//! What the C, POSIX and C++ libraries do with pointers, beyond what their declarations say.

use serde::{Deserialize, Serialize};

use crate::tree::{Call, ExprKind};

/// Why a function returns null.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Cause {
    /// It did not find something, which its caller may know to be there.
    Lookup,
    /// No memory is left.
    Memory,
    /// Something outside the program decides, such as a file or the environment.
    Outside,
}

/// What a function needs of a pointer argument.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    /// It reads a string there.
    String,
    /// It reads or writes an object there.
    Object,
    /// It touches as many bytes as this argument says, which may be none.
    Bytes { count: usize },
}

/// The name of a library's function, without what fortified and large-file builds add.
fn name(call: &Call) -> Option<&str> {
    let is_builtin = call.name.starts_with("__builtin_");
    let name = call.name.trim_start_matches("__builtin_").trim_start_matches('_');
    let name = name.trim_end_matches("_chk").trim_end_matches("64");
    call.is(|callee| {
        (callee.is_system || is_builtin) && !callee.is_method && !callee.is_constructor
    })
    .then_some(name)
}

pub fn null_cause(call: &Call) -> Option<Cause> {
    if call.is_std(&["lock"]) {
        let object = call.object()?.without_casts();
        return object.ty.is_std(&["weak_ptr"]).then_some(Cause::Outside);
    }
    Some(match name(call)? {
        "strchr" | "strrchr" if call.argument(1)?.constant() == Some(0) => return None,
        "aligned_alloc" | "calloc" | "malloc" | "memalign" | "realloc" | "reallocarray"
        | "strdup" | "strndup" | "wcsdup" => Cause::Memory,
        "bsearch"
        | "dynamic_pointer_cast"
        | "get_if"
        | "index"
        | "memchr"
        | "memmem"
        | "memrchr"
        | "rindex"
        | "strcasestr"
        | "strchr"
        | "strpbrk"
        | "strptime"
        | "strrchr"
        | "strstr"
        | "strtok"
        | "strtok_r"
        | "wcschr"
        | "wcsrchr"
        | "wcsstr" => Cause::Lookup,
        "crypt" | "dlopen" | "dlsym" | "fdopen" | "fdopendir" | "fgets" | "fmemopen" | "fopen"
        | "freopen" | "getcwd" | "getenv" | "getgrgid" | "getgrnam" | "gethostbyaddr"
        | "gethostbyname" | "getlogin" | "getprotobyname" | "getpwnam" | "getpwuid"
        | "getservbyname" | "mkdtemp" | "open_memstream" | "opendir" | "popen" | "ptsname"
        | "readdir" | "realpath" | "secure_getenv" | "setmntent" | "tmpfile" | "ttyname" => {
            Cause::Outside
        }
        _ => return None,
    })
}

pub fn need(call: &Call, index: usize) -> Option<Need> {
    use Need::{Object as O, String as S};
    const N: Option<Need> = None;
    let bytes = |count| Some(Need::Bytes { count });
    if call.is_std(&["basic_string", "basic_string_view"]) {
        // Any other argument is a count, or else a default.
        let is_alone = call.argument(1).is_none_or(|second| !second.ty.is_scalar());
        return (index == 0 && is_alone && call.argument(0)?.ty.is_pointer()).then_some(S);
    }
    let needs: &[Option<Need>] = match name(call)? {
        "access" | "atof" | "atoi" | "atol" | "atoll" | "chdir" | "chmod" | "execv" | "execvp"
        | "getenv" | "inet_addr" | "mkdir" | "open" | "opendir" | "printf" | "puts" | "remove"
        | "rmdir" | "strchr" | "strdup" | "strlen" | "strrchr" | "strtod" | "strtof" | "strtol"
        | "strtoll" | "strtoul" | "strtoull" | "unlink" | "wcslen" => &[Some(S)],
        "fopen" | "popen" | "rename" | "sscanf" | "strcasecmp" | "strcasestr" | "strcat"
        | "strcmp" | "strcoll" | "strcspn" | "strlcat" | "strpbrk" | "strspn" | "strstr"
        | "wcscat" | "wcscmp" => &[Some(S), Some(S)],
        "fprintf" | "fscanf" | "sprintf" | "stpcpy" | "strcpy" | "strlcpy" | "vfprintf"
        | "vsprintf" | "wcscpy" => &[Some(O), Some(S)],
        "fputs" | "lstat" | "stat" => &[Some(S), Some(O)],
        "closedir"
        | "dirfd"
        | "fclose"
        | "feof"
        | "ferror"
        | "fgetc"
        | "fileno"
        | "fseek"
        | "fseeko"
        | "ftell"
        | "ftello"
        | "getc"
        | "mktime"
        | "pclose"
        | "pthread_cond_broadcast"
        | "pthread_cond_signal"
        | "pthread_mutex_destroy"
        | "pthread_mutex_init"
        | "pthread_mutex_lock"
        | "pthread_mutex_trylock"
        | "pthread_mutex_unlock"
        | "readdir"
        | "rewind"
        | "setbuf"
        | "setvbuf" => &[Some(O)],
        "fputc" | "fstat" | "putc" | "ungetc" => &[N, Some(O)],
        "fgets" | "getline" => &[Some(O), N, Some(O)],
        "fread" | "fwrite" => &[bytes(2), N, N, Some(O)],
        "strncat" => &[Some(S), bytes(2)],
        "memcmp" | "memcpy" | "memmove" | "strncasecmp" | "strncmp" | "strncpy" => {
            &[bytes(2), bytes(2)]
        }
        "memchr" | "memset" => &[bytes(2)],
        "bzero" | "snprintf" | "strndup" | "strnlen" | "vsnprintf" => &[bytes(1)],
        "read" | "recv" | "send" | "write" => &[N, bytes(2)],
        _ => &[],
    };
    *needs.get(index)?
}

/// The members that a function reads of the struct at an argument, and that callers tend to forget.
pub fn members_read(call: &Call, index: usize) -> &'static [&'static str] {
    match (name(call), index) {
        (Some("sigaction"), 1) => &["sa_flags", "sa_mask"],
        (Some("getaddrinfo"), 2) => &["ai_flags", "ai_family", "ai_socktype", "ai_protocol"],
        (Some("recvmsg" | "sendmsg"), 1) => {
            &["msg_name", "msg_iov", "msg_iovlen", "msg_controllen"]
        }
        (Some("mktime"), 0) => {
            &["tm_sec", "tm_min", "tm_hour", "tm_mday", "tm_mon", "tm_year", "tm_isdst"]
        }
        (Some("nanosleep"), 0) | (Some("pthread_cond_timedwait"), 2) => &["tv_sec", "tv_nsec"],
        (Some("select"), 4) => &["tv_sec", "tv_usec"],
        (Some("setrlimit"), 1) => &["rlim_cur", "rlim_max"],
        (Some("poll"), 0) => &["fd", "events"],
        (Some("epoll_ctl"), 3) if call.argument(1).and_then(|it| it.constant()) == Some(1) => {
            &["events"]
        }
        _ => &[],
    }
}

/// Whether the function reads the value at an argument before it stores another there.
pub fn updates(call: &Call, index: usize) -> bool {
    matches!(
        (name(call), index),
        (Some("accept" | "accept4" | "getpeername" | "getsockname"), 2)
            | (Some("getsockopt"), 4)
            | (Some("recvfrom"), 5)
            | (Some("getline" | "getdelim" | "sigaddset" | "sigdelset" | "strsep"), 0)
    )
}

/// Whether the function may write past the member whose address it gets.
pub fn writes_bytes(call: &Call) -> bool {
    matches!(
        name(call),
        Some("bzero" | "fread" | "memcpy" | "memmove" | "memset" | "read" | "recv")
    )
}

/// Results with which the function leaves the object at an argument unset. These are only the
/// failures that a correct call can meet: `fstat` of an open file has none.
pub fn failures(call: &Call, index: usize) -> Vec<i64> {
    let scanned = |format: usize| {
        let literal = call.argument(format).and_then(|format| format.string_literal());
        // `%n` stores a value, but does not count.
        let counts = literal.is_some_and(|(text, _)| !text.contains("%n"));
        Vec::from_iter(index.checked_sub(format + 1).filter(|_| counts).map(|it| it as i64))
    };
    let is_literal = |it| call.argument(it).is_some_and(|text| text.string_literal().is_some());
    match (name(call), index) {
        (Some("sscanf"), _) if is_literal(0) => Vec::new(),
        (Some("fscanf" | "sscanf"), _) => scanned(1),
        (Some("scanf"), _) => scanned(0),
        (Some("lstat" | "stat" | "statfs" | "statvfs"), 1)
        | (Some("getifaddrs" | "pipe" | "pipe2"), 0)
        | (Some("fstatat"), 2)
        | (Some("getaddrinfo" | "socketpair"), 3) => vec![-1],
        (Some("fgets" | "getcwd"), 0) => vec![0],
        _ => Vec::new(),
    }
}

/// Whether an argument is printed as a string, by a function that is named like `printf`.
pub fn prints_string(call: &Call, index: usize) -> bool {
    let format =
        call.arguments.iter().take(index).enumerate().rev().find_map(|(at, (value, _))| {
            value
                .string_literal()
                .filter(|(text, _)| text.contains('%'))
                .map(|(text, _)| (at, text))
        });
    let Some((at, text)) = format else { return false };
    let is_text = |value: &crate::tree::Expr| matches!(value.kind, ExprKind::Address(_));
    let plain = text.replace("%%", "");
    let conversion = plain.split('%').nth(index - at).filter(|_| !plain.contains('*'));
    call.name.contains("printf")
        && call.argument(index).is_some_and(is_text)
        && conversion.is_some_and(|it| it.starts_with('s'))
}
