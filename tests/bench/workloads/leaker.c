/* Usage: leaker SECONDS

   Four threads lose 100 MB a second between them, in blocks of 16 bytes to 4 KB, while each keeps
   replacing the nodes of a live list. Prints the megabytes lost, and then the peak memory in megabytes
   after each sixth of the time. Fails if a list's checksum ever changes. */
#include "driver.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum { THREADS = 4, NODES = 2000, BYTES_PER_SECOND = 100 << 20, STAGES = 6 };

struct node {
    struct node *next;
    size_t value;
};

static double started, duration;
static atomic_size_t bytes_lost;

static double now(void) {
    struct timespec time;
    REQUIRE(clock_gettime(CLOCK_MONOTONIC, &time) == 0);
    return time.tv_sec + time.tv_nsec / 1e9 - started;
}

static struct node *make_node(struct node *next, size_t value) {
    struct node *node = allocate(sizeof *node);
    *node = (struct node){next, value};
    return node;
}

/* Also replaces some nodes, and forgets the old ones. */
static size_t list_checksum(struct node **link, size_t round) {
    size_t sum = 0;
    for (; *link; link = &(*link)->next) {
        if ((*link)->value % 100 == round % 100)
            *link = make_node((*link)->next, (*link)->value);
        sum = sum * 31 + (*link)->value;
    }
    return sum;
}

static void *leak(void *unused) {
    struct node *list = NULL;
    for (size_t value = 0; value < NODES; value++)
        list = make_node(list, value);
    size_t expected = list_checksum(&list, 0), lost = 0, count = 0;
    for (size_t round = 0; now() < duration; round++) {
        for (size_t due = now() * BYTES_PER_SECOND / THREADS; lost < due; count++) {
            size_t size = 16 << count % 9;
            memset(allocate(size), 1, size);
            lost += size;
        }
        REQUIRE(list_checksum(&list, round) == expected);
        usleep(5000);
    }
    bytes_lost += lost;
    return unused;
}

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    duration = atof(argv[1]);
    started = now();
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&threads[i], NULL, leak, NULL) == 0);

    struct rusage usage[STAGES];
    for (int stage = 0; stage < STAGES; stage++) {
        while (now() < duration * (stage + 1) / STAGES)
            usleep(10000);
        REQUIRE(getrusage(RUSAGE_SELF, &usage[stage]) == 0);
    }
    for (int i = 0; i < THREADS; i++)
        REQUIRE(pthread_join(threads[i], NULL) == 0);
    printf("%zu\n", bytes_lost >> 20);
    for (int stage = 0; stage < STAGES; stage++)
        printf("%ld\n", usage[stage].ru_maxrss >> 10);
}
