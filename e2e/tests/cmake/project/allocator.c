/* Fills each block with sevens, and never reuses one. */
#include <string.h>

static _Alignas(16) char arena[1 << 20];
static size_t used;

void *malloc(size_t size) {
    void *block = arena + used;
    used += (size + 15) / 16 * 16;
    return memset(block, 7, size);
}

void free(void *block) {}
