/* What the C drivers share. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* Unlike assert, this never compiles to nothing. */
#define REQUIRE(condition)                                                          \
    do {                                                                            \
        if (!(condition)) {                                                         \
            fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition); \
            exit(EXIT_FAILURE);                                                     \
        }                                                                           \
    } while (0)

static inline void *allocate(size_t size) {
    void *block = malloc(size);
    REQUIRE(block != NULL);
    return block;
}

/* 32-bit FNV-1a. */
static inline unsigned checksum(const void *data, size_t size) {
    const unsigned char *bytes = data;
    uint32_t hash = 2166136261u;
    for (size_t at = 0; at < size; at++)
        hash = (hash ^ bytes[at]) * 16777619u;
    return hash;
}

/* Deterministic, word-like text that compresses about three to one. The caller frees it. */
static inline void *make_text(size_t size) {
    unsigned char *text = allocate(size);
    uint32_t random = 1;
    for (size_t at = 0; at < size;) {
        random = random * 1664525u + 1013904223u;
        /* A product of two draws favours small numbers, as prose favours a few words. */
        uint32_t word = (random >> 20) * (random >> 26) / 64 + 1;
        for (unsigned letters = 2 + word % 8; letters > 0 && at < size; letters--) {
            text[at++] = 'a' + word % 26;
            word = word * 31 + 7;
        }
        if (at < size)
            text[at++] = ' ';
    }
    return text;
}
