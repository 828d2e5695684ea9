#include <stdlib.h>

static int peek(const volatile int *count) { return *count & 0; }

int main(void) {
    int *count = malloc(sizeof *count);
    peek(count);
    free(count);
    return peek(count);
}
