#include <stdlib.h>
static void *xmalloc(size_t size) {
    void *block = malloc(size);
    if (!block) abort();
    return block;
}
static int first(const volatile char *text) { return text[4] & 0; }
static int second(const volatile char *text) { return text[5] & 0; }
static void lose(void) {
    xmalloc(1);
    xmalloc(2);
}
int main(void) {
    char *text = calloc(4, 1);
    int status = first(text);
    status += second(text);
    free(text);
    lose();
    return status;
}
