// The words in which samples are written.
#include "headers.h"

struct sample {
    const char *symbol, *code;
    void (*run)(void);
};

// A heap block with these contents, or zeros. One guilty run poisons its last byte.
void *marked(const void *contents, size_t size);

#define BYTES(size) marked(0, size)
#define MANY(count, type) BYTES((count) * sizeof(type))
#define ONE(type) MANY(1, type)
#define WIDE(count) MANY(count, wchar_t)
#define VALUE(type, ...) marked(&(type){__VA_ARGS__}, sizeof(type))
#define COPY(object) marked(&(object), sizeof(object))
// A string with its terminator, and one without.
#define TEXT(literal) marked(literal, sizeof(literal))
#define CHARS(literal) marked(literal, sizeof(literal) - sizeof(*literal))

// A freed block, which the call must leave alone, and an address that the kernel refuses.
void *freed(void);
#define WILD ((void *)0x4141414141414141)

// Scratch space that is large enough for any sample, and is not marked.
#define ROOM ((void *)(long[512]){0})

#define CHECK(condition) ((condition) ? (void)0 : abort())

// A `va_list` that holds one pointer.
#define LIST(pointer) (*list_of(pointer))
va_list *list_of(void *pointer);

// The standard input holds "ab cd\n", and so does the file "input". The standard output is dropped.
int socket_with_data(void); // Has "abcd" to receive.
int socket_with_caller(void);
int terminal(void);
int ready_poller(void);
pid_t ended_child(void);
pid_t waiting_child(void);
pthread_t ended_thread(void);
timer_t new_timer(void);
locale_t c_locale(void);
void raise_blocked(void);
void interrupt_soon(void);
void *idle(void *);
int same();
void *wake_later(void *condition);

void *cxx_string(void), *cxx_stream(void), *cxx_buffer(void);

// This glibc may be too old or too new to declare these.
size_t strlcpy(char *, const char *, size_t), strlcat(char *, const char *, size_t);
size_t wcslcpy(wchar_t *, const wchar_t *, size_t), wcslcat(wchar_t *, const wchar_t *, size_t);
void *memset_explicit(void *, int, size_t);
char *gets(char *);
int __xpg_strerror_r(int, char *, size_t);
int __xstat(), __lxstat(), __fxstat(), capget(), capset();
int openat2(), pidfd_spawn(), pidfd_spawnp(), posix_spawnattr_getcgroup_np();
int sched_getattr(), sched_setattr();
intmax_t __isoc23_strtoimax(const char *, char **, int);
char *__strdup(const char *), *__strndup(const char *, size_t);
void __bzero(void *, size_t);
