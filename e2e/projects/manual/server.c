/* Loses blocks, and succeeds once a scan has released one. */
#include <coretrace.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

int main(void) {
    uintptr_t disguised[8];
    for (int i = 0; i < 8; i++)
        disguised[i] = ~(uintptr_t)malloc(32);
    for (int round = 0; round < 600; round++) {
        usleep(100000);
        if (coretrace_first_bad_byte((void *)~disguised[round % 8], 1))
            return 0;
    }
    return 1;
}
