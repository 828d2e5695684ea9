/* Usage: pairs THREADS

   Each thread keeps replacing blocks of mixed small sizes. Prints the CPU time and the elapsed time
   of one malloc and free, in seconds. */
#include "driver.h"

#include <pthread.h>
#include <time.h>

/* These count all threads' pairs. Blocks average 120 bytes, so the first ones, which are not timed,
   fill a quarantine of 256 MB about twice. */
enum { WARMING_PAIRS = 4 << 20, TIMED_PAIRS = 8 << 20 };
enum { LIVE_BLOCKS = 1024, MOST_THREADS = 64 };

static int thread_count;
static pthread_barrier_t phase;

static uint32_t replace(char **blocks, int count, uint32_t random) {
    for (int pair = 0; pair < count; pair++) {
        random = random * 1664525u + 1013904223u;
        /* Up to 64, 128, 256 or 512 bytes, so that smaller sizes are more common. */
        size_t size = 1 + (random >> 8 & ((64u << (random >> 30)) - 1));
        char **block = &blocks[(random >> 18) % LIVE_BLOCKS];
        free(*block);
        *block = allocate(size);
        **block = 1;
    }
    return random;
}

static void *work(void *seed) {
    char **blocks = calloc(LIVE_BLOCKS, sizeof *blocks);
    REQUIRE(blocks != NULL);
    uint32_t random = replace(blocks, WARMING_PAIRS / thread_count, *(uint32_t *)seed);
    pthread_barrier_wait(&phase); /* All are warm. */
    pthread_barrier_wait(&phase); /* The clocks have been read. */
    replace(blocks, TIMED_PAIRS / thread_count, random);
    pthread_barrier_wait(&phase);
    for (int at = 0; at < LIVE_BLOCKS; at++)
        free(blocks[at]);
    free(blocks);
    return NULL;
}

static double seconds(clockid_t clock) {
    struct timespec now;
    REQUIRE(clock_gettime(clock, &now) == 0);
    return now.tv_sec + now.tv_nsec / 1e9;
}

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    thread_count = atoi(argv[1]);
    REQUIRE(thread_count >= 1 && thread_count <= MOST_THREADS);
    REQUIRE(pthread_barrier_init(&phase, NULL, thread_count + 1) == 0);

    pthread_t threads[MOST_THREADS];
    uint32_t seeds[MOST_THREADS];
    for (int i = 0; i < thread_count; i++) {
        seeds[i] = i + 1;
        REQUIRE(pthread_create(&threads[i], NULL, work, &seeds[i]) == 0);
    }
    pthread_barrier_wait(&phase);
    double cpu = seconds(CLOCK_PROCESS_CPUTIME_ID), elapsed = seconds(CLOCK_MONOTONIC);
    pthread_barrier_wait(&phase);
    pthread_barrier_wait(&phase);
    cpu = seconds(CLOCK_PROCESS_CPUTIME_ID) - cpu;
    elapsed = seconds(CLOCK_MONOTONIC) - elapsed;

    for (int i = 0; i < thread_count; i++)
        REQUIRE(pthread_join(threads[i], NULL) == 0);
    printf("%g %g\n", cpu / TIMED_PAIRS, elapsed / TIMED_PAIRS);
    return 0;
}
