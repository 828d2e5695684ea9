/* Writes every byte, in a way that the optimizer must keep. */
#define FILL(name, size) \
    volatile char name[size]; \
    for (int i = 0; i < size; i++) name[i] = 1
