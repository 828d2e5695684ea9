#include "fill.h"

/* All in the red zone. */
__attribute__((noinline)) long leaf(long n) {
    FILL(bytes, 96);
    return bytes[0] + n;
}

/* With optimization, its frame is gone before the call. */
__attribute__((noinline)) long handing_over(long n) {
    FILL(bytes, 160);
    return leaf(bytes[0] + n);
}

long spread(long a, long b, long c, long d, long e, long f, long g, long h, long i) {
    return handing_over(a + b + c + d + e + f + g + h + i) + 1;
}

__attribute__((noinline)) static long helper(void) {
    FILL(bytes, 400);
    return bytes[0];
}

long shallow(void) { return helper() + 1; }
