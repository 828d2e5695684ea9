/* Calls an empty function, and prints the elapsed seconds for each entry or exit. */
#include <stdio.h>
#include <time.h>

enum { CALLS = 5 << 20 };

__attribute__((noinline)) static void empty(void) {
    __asm__ volatile("");
}

int main(void) {
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int call = 0; call < CALLS; call++)
        empty();
    clock_gettime(CLOCK_MONOTONIC, &end);
    double seconds = (end.tv_sec - start.tv_sec) + (end.tv_nsec - start.tv_nsec) / 1e9;
    printf("%g\n", seconds / (2 * CALLS));
    return 0;
}
