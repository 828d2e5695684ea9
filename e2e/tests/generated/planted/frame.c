// What surrounds the generated functions. `./program N` runs the bug in the Nth.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))

struct triple { unsigned first, second, third; };

static volatile long zero;
static void *volatile last_hidden;

// The optimizer cannot see through these two, and the second may free anything for all it knows.
APART static long opaque(long value) { return value + zero; }
APART __attribute__((weak)) void *hide(void *pointer) { return last_hidden = pointer; }

APART static unsigned long quiet(unsigned long value) { return value * 7 + 1; }

static void release(void *block) { free(block); }
APART static void release_if(long condition, void *block) { if (condition) release(block); }
APART static void relay_release(long condition, void *block) { release_if(condition, block); }
static void (*volatile release_later)(long, void *) = release_if;

APART static void fill(void *object, size_t size) {
    for (size_t i = 0; i < size; i++) ((unsigned char *)object)[i] = i * 13 + 5;
}

APART static unsigned long digest(const void *object, size_t size) {
    unsigned long sum = 0;
    for (size_t i = 0; i < size; i++) sum = sum * 33 + ((const unsigned char *)object)[i];
    return sum;
}

// FUNCTIONS

static unsigned long (*const cases[])(long) = {/* NAMES */};

int main(int argc, char **argv) {
    if (argc > 1) return printf("%lx\n", cases[atoi(argv[1])](opaque(1))) < 0;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) printf("%lx\n", cases[i](opaque(0)));
}
