#include <stdlib.h>

int main(void) {
    volatile char *volatile block = malloc(8);
    return *block == 7 ? 0 : 1;
}
