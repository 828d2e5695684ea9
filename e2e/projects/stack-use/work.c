#include "fill.h"

long spread(long, long, long, long, long, long, long, long, long);
long shallow(void);

/* parts.c has another of this name. */
__attribute__((noinline)) static long helper(long n) {
    FILL(bytes, 200);
    return spread(n, n, n, n, n, n, n, n, n) + bytes[0];
}

static long inlined(long n) {
    FILL(bytes, 64);
    return helper(n) + bytes[0];
}

volatile long result;

void work(void) { result = shallow() + inlined(result); }
