// Runs each sample in a child of its own, and makes what the samples need. It is built without checks.
#include "samples.h"

void __asan_poison_memory_region(const volatile void *, size_t);

extern const struct sample samples[];

static int victim;
static int *marked_count; // It is shared with the children.

void *marked(const void *contents, size_t size) {
    char *block = calloc(1, size);
    if (contents)
        memcpy(block, contents, size);
    if (++*marked_count == victim)
        __asan_poison_memory_region(block + size - 1, 1);
    return block;
}

void *freed(void) {
    void *block = malloc(512);
    free(block);
    return block;
}

static va_list list;
static sem_t list_is_made;

// A list lasts only as long as its function, so that stays on a thread which never ends.
static void hold_list(int unused, ...) {
    va_start(list, unused);
    sem_post(&list_is_made);
    for (;;)
        pause();
}

static void *make_list(void *pointer) {
    hold_list(0, pointer);
    return 0;
}

va_list *list_of(void *pointer) {
    sem_init(&list_is_made, 0, 0);
    CHECK(pthread_create(&(pthread_t){0}, 0, make_list, pointer) == 0);
    sem_wait(&list_is_made);
    return &list;
}

int socket_with_data(void) {
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0 && write(ends[1], "abcd", 4) == 4);
    return ends[0];
}

int socket_with_caller(void) {
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int server = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(bind(server, (void *)&address, size) == 0 && listen(server, 1) == 0);
    CHECK(getsockname(server, (void *)&address, &size) == 0);
    CHECK(connect(client, (void *)&address, size) == 0);
    return server;
}

int terminal(void) {
    int master = posix_openpt(O_RDWR | O_NOCTTY);
    CHECK(master >= 0);
    return master;
}

int ready_poller(void) {
    int poller = epoll_create1(0);
    CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, socket_with_data(), &(struct epoll_event){EPOLLIN}) == 0);
    return poller;
}

pid_t ended_child(void) {
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    return child;
}

// The child ends when its parent does.
pid_t waiting_child(void) {
    int ends[2];
    CHECK(pipe(ends) == 0);
    pid_t child = fork();
    if (child == 0) {
        close(ends[1]);
        _exit(read(ends[0], ends, 1));
    }
    return child;
}

void *idle(void *argument) { return argument; }
int same() { return 0; }

pthread_t ended_thread(void) {
    pthread_t thread;
    CHECK(pthread_create(&thread, 0, idle, 0) == 0);
    return thread;
}

static void *keep_waking(void *condition) {
    for (;; usleep(200))
        pthread_cond_broadcast(condition);
}

void *wake_later(void *condition) {
    CHECK(pthread_create(&(pthread_t){0}, 0, keep_waking, condition) == 0);
    return condition;
}

timer_t new_timer(void) {
    timer_t timer;
    CHECK(timer_create(CLOCK_MONOTONIC, 0, &timer) == 0);
    return timer;
}

locale_t c_locale(void) { return newlocale(LC_ALL_MASK, "C", 0); }

void raise_blocked(void) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, 0);
    raise(SIGHUP);
}

void interrupt_soon(void) {
    signal(SIGALRM, (void (*)(int))same);
    ualarm(2000, 2000);
}

// Runs a sample with the last byte of one marked block poisoned. They count from 1, and 0 is none.
static int run(const struct sample *sample, int block) {
    static char report[4096];
    int errors = memfd_create("errors", 0), status;
    *marked_count = 0;
    victim = block;
    pid_t child = fork();
    if (child == 0) {
        dup2(open("input", O_RDONLY), 0);
        dup2(open("/dev/null", O_WRONLY), 1);
        dup2(errors, 2);
        sample->run();
        _exit(0);
    }
    CHECK(waitpid(child, &status, 0) == child);
    report[pread(errors, report, sizeof report - 1, 0)] = 0;
    close(errors);
    int is_right = block ? strstr(report, "use-after-poison") != 0 : status == 0 && !strstr(report, "==ct==");
    if (is_right)
        dprintf(1, "%s %s\n", block ? "guilty" : "innocent", sample->symbol);
    else
        dprintf(2, "%s\n    gave status %#x with block %d poisoned: %.300s\n", sample->code, status, block, report);
    return is_right;
}

int main(void) {
    marked_count = mmap(0, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int input = creat("input", 0600), failures = 0;
    CHECK(write(input, "ab cd\n", 6) == 6 && close(input) == 0 && symlink("input", "link") == 0);
    for (const struct sample *sample = samples; sample->run; sample++) {
        failures += !run(sample, 0);
        for (int block = 1, blocks = *marked_count; block <= blocks; block++)
            failures += !run(sample, block);
    }
    return failures > 0;
}
