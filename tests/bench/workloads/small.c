/* Small workloads, each of which leans on one feature of a checker.
 *
 * Usage: small [CASE [FACTOR]]. Without a case it lists them. A factor multiplies the rounds, for
 * profiles. The rounds are set so that AddressSanitizer takes 0.1 to 0.2 s at -O2. */
#include <alloca.h>
#include <string.h>

#include "driver.h"

enum { KB = 1 << 10, MB = 1 << 20, PAGE = 4 * KB };

/* Keeps the optimizer from removing or merging the work before it. */
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static uint32_t draw(uint32_t *state) {
    *state = *state * 1664525u + 1013904223u;
    return *state >> 8;
}

static int first_byte(char *bytes) {
    return bytes[0];
}

/* A callee that the compiler cannot see into, as one in another file would be. */
static int (*volatile consume)(char *) = first_byte;

/* Blocks. A few are live at a time, and each is used at its start only, or all over. */

static size_t blocks(size_t size, size_t rounds, size_t used) {
    char *live[4] = {0};
    size_t sum = 0;
    for (size_t round = 0; round < rounds; round++) {
        char **block = &live[round % 4];
        free(*block);
        *block = memset(allocate(size), round % 100, used);
        sum += consume(*block);
    }
    for (int at = 0; at < 4; at++)
        free(live[at]);
    return sum;
}

static size_t sparse_blocks(size_t size, size_t rounds) {
    return blocks(size, rounds, 1);
}

static size_t filled_blocks(size_t size, size_t rounds) {
    return blocks(size, rounds, size);
}

static size_t zeroed_blocks(size_t size, size_t rounds) {
    size_t sum = 0;
    for (size_t round = 0; round < rounds; round++) {
        char *block = calloc(1, size);
        REQUIRE(block != NULL);
        block[0] = round % 100;
        sum += consume(block) + block[size - 1];
        free(block);
    }
    return sum;
}

/* Grows a buffer up to `size`, by `step` or else by doubling, and fills each new part. */
static size_t grow(size_t size, size_t rounds, size_t step) {
    size_t sum = 0;
    for (size_t round = 0; round < rounds; round++) {
        char *buffer = NULL;
        for (size_t length = 0, more; length < size; length += more) {
            more = step ? step : length ? length : 16;
            buffer = realloc(buffer, length + more);
            REQUIRE(buffer != NULL);
            memset(buffer + length, 1 + round % 100, more);
            sum += consume(buffer);
        }
        free(buffer);
    }
    return sum;
}

static size_t grow_by_doubling(size_t size, size_t rounds) {
    return grow(size, rounds, 0);
}

static size_t grow_by_steps(size_t size, size_t rounds) {
    return grow(size, rounds, size / 256);
}

/* The stack. */

__attribute__((noinline)) static int with_alloca(size_t size) {
    int sum = 0;
    for (int piece = 0; piece < 4; piece++) {
        char *bytes = alloca(size);
        bytes[0] = bytes[size - 1] = piece;
        sum += consume(bytes);
    }
    return sum;
}

__attribute__((noinline)) static int with_vla(size_t size) {
    char bytes[size];
    bytes[0] = bytes[size - 1] = size % 100;
    return consume(bytes);
}

__attribute__((noinline)) static int with_small_array(size_t size) {
    char bytes[64];
    bytes[0] = bytes[size - 1] = size % 100;
    return consume(bytes);
}

__attribute__((noinline)) static int with_large_array(size_t size) {
    char bytes[PAGE];
    bytes[0] = bytes[size - 1] = size % 100;
    return consume(bytes);
}

/* Defines a case that calls `function` with sizes from 1 up to a power of two. */
#define CALLS_OF(function)                                          \
    static size_t calls_##function(size_t size, size_t rounds) {    \
        size_t sum = 0;                                             \
        for (size_t round = 0; round < rounds; round++)             \
            sum += function(1 + (round * 7 & (size - 1)));          \
        return sum;                                                 \
    }
CALLS_OF(with_alloca)
CALLS_OF(with_vla)
CALLS_OF(with_small_array)
CALLS_OF(with_large_array)

/* The C library. Lengths and alignments vary, and the compiler knows neither. */

enum { SLACK = 64 };

#define TRANSFER(name, call)                                                  \
    static size_t name(size_t size, size_t rounds) {                          \
        char *from = make_text(size + SLACK), *to = make_text(size + SLACK);  \
        size_t sum = 0;                                                       \
        for (size_t round = 0; round < rounds; round++) {                     \
            size_t offset = round % 32, length = size - round % 8;            \
            call;                                                             \
            KEEP(to);                                                         \
            sum += to[offset];                                                \
        }                                                                     \
        free(from);                                                           \
        free(to);                                                             \
        return sum;                                                           \
    }
TRANSFER(copies, memcpy(to + offset, from, length))
TRANSFER(moves, memmove(to + offset, to + 16, length))
TRANSFER(fills, memset(to + offset, round % 100, length))
TRANSFER(comparisons, sum += memcmp(to + offset, from + offset, length) == 0)

static char *make_string(size_t length) {
    char *text = make_text(length + 1);
    text[length] = 0;
    return text;
}

static size_t string_copies(size_t size, size_t rounds) {
    char *from = make_string(size), *to = allocate(size + 1);
    size_t sum = 0;
    for (size_t round = 0; round < rounds; round++) {
        strcpy(to, from + round % 8);
        KEEP(to);
        sum += strlen(to);
    }
    free(from);
    free(to);
    return sum;
}

static size_t numbers(size_t size, size_t rounds) {
    char *text = make_string(size);
    uint32_t state = 1;
    for (size_t at = 0; at < size; at++)
        text[at] = at % 7 == 0 ? ' ' : '0' + draw(&state) % 10;
    size_t sum = 0;
    for (size_t round = 0; round < rounds; round++)
        for (char *next = text; next < text + size - 1;)
            sum += strtol(next, &next, 10);
    free(text);
    return sum;
}

static size_t spans(size_t size, size_t rounds) {
    char *text = make_string(size);
    size_t sum = 0;
    for (size_t round = 0; round < rounds; round++) {
        for (char *next = text; *next; sum++) {
            next += strcspn(next, " \t\n");
            next += strspn(next, " \t\n");
        }
    }
    free(text);
    return sum;
}

static size_t formats_to_memory(size_t size, size_t rounds) {
    char *name = make_string(size), line[128];
    size_t sum = 0;
    for (size_t round = 0; round < rounds; round++)
        sum += snprintf(line, sizeof line, "%zu: %s (%#x)", round, name, (unsigned)sum);
    free(name);
    return sum;
}

static size_t formats_to_file(size_t size, size_t rounds) {
    char *name = make_string(size);
    FILE *file = fopen("/dev/null", "w");
    REQUIRE(file != NULL);
    size_t sum = 0;
    for (size_t round = 0; round < rounds; round++)
        sum += fprintf(file, "%zu: %s (%#x)\n", round, name, (unsigned)sum);
    REQUIRE(fclose(file) == 0);
    free(name);
    return sum;
}

/* Accesses. */

enum { COLUMNS = 24 };

static int **make_rows(size_t count) {
    int **rows = allocate(count * sizeof *rows);
    for (size_t i = 0; i < count; i++) {
        rows[i] = allocate(COLUMNS * sizeof **rows);
        for (size_t j = 0; j < COLUMNS; j++)
            rows[i][j] = (i + j) % 100;
    }
    KEEP(rows);
    return rows;
}

static void free_rows(int **rows, size_t count) {
    for (size_t i = 0; i < count; i++)
        free(rows[i]);
    free(rows);
}

/* Defines a case over an array of rows, whose number is a power of two. */
#define OVER_ROWS(name, work)                             \
    static size_t name(size_t size, size_t rounds) {      \
        int **rows = make_rows(size);                     \
        size_t sum = 0;                                   \
        for (size_t round = 0; round < rounds; round++) { \
            work;                                         \
            KEEP(rows);                                   \
        }                                                 \
        free_rows(rows, size);                            \
        return sum;                                       \
    }
OVER_ROWS(rows_in_order, for (size_t i = 0; i < size; i++)
                             for (size_t j = 0; j < COLUMNS; j++) sum += rows[i][j])
OVER_ROWS(rows_by_column, for (size_t j = 0; j < COLUMNS; j++)
                              for (size_t i = 0; i < size; i++) sum += rows[i][j])
OVER_ROWS(rows_at_random, uint32_t state = round; for (size_t step = 0; step < size; step++) {
    uint32_t choice = draw(&state);
    sum += rows[choice >> 8 & (size - 1)][choice % 16];
})
OVER_ROWS(short_loops, for (size_t i = 0; i < size; i++)
                           for (size_t j = 0; j <= (i + round) % 4; j++) sum += rows[i][j])

struct node {
    struct node *next[2];
    uint32_t key;
};

/* Follows a ring of separate blocks, linked in a shuffled order. */
static size_t list_chase(size_t size, size_t rounds) {
    struct node **nodes = allocate(size * sizeof *nodes);
    uint32_t state = 1;
    for (size_t at = 0; at < size; at++) {
        struct node *node = nodes[at] = allocate(sizeof *node);
        node->key = at;
        size_t other = draw(&state) % (at + 1);
        nodes[at] = nodes[other];
        nodes[other] = node;
    }
    for (size_t at = 0; at < size; at++)
        nodes[at]->next[0] = nodes[(at + 1) % size];
    size_t sum = 0;
    struct node *node = nodes[0];
    for (size_t round = 0; round < rounds; round++, node = node->next[0])
        sum += node->key;
    for (size_t at = 0; at < size; at++)
        free(nodes[at]);
    free(nodes);
    return sum;
}

static void free_tree(struct node *node) {
    if (node) {
        free_tree(node->next[0]);
        free_tree(node->next[1]);
        free(node);
    }
}

/* Looks keys up in a search tree, and adds those that are missing. */
static size_t tree_chase(size_t size, size_t rounds) {
    struct node *root = NULL;
    uint32_t state = 1;
    size_t sum = 0;
    for (size_t round = 0; round < rounds; round++) {
        uint32_t key = draw(&state) % size;
        struct node **link = &root;
        for (; *link && (*link)->key != key; sum++)
            link = &(*link)->next[key > (*link)->key];
        if (!*link) {
            *link = allocate(sizeof **link);
            **link = (struct node){.key = key};
        }
    }
    free_tree(root);
    return sum;
}

__attribute__((noinline)) static size_t find(const int *values, size_t count, int wanted) {
    size_t at = 0;
    while (at < count && values[at] != wanted)
        at++;
    return at;
}

/* Each search of a long array ends within its first `size` elements. */
static size_t searches(size_t size, size_t rounds) {
    size_t count = 64 * KB, sum = 0;
    int *values = allocate(count * sizeof *values);
    for (size_t at = 0; at < count; at++)
        values[at] = at;
    KEEP(&count);
    for (size_t round = 0; round < rounds; round++)
        sum += find(values, count, round * 7 & (size - 1));
    free(values);
    return sum;
}

/* Loops over text that have no bound but the byte that they look for. */
static size_t scans(size_t size, size_t rounds) {
    char *text = make_string(size);
    size_t sum = 0;
    for (size_t round = 0; round < rounds; round++) {
        for (const char *next = text; *next; sum++) {
            while (*next > ' ')
                next++;
            while (*next == ' ')
                next++;
        }
        KEEP(text);
    }
    free(text);
    return sum;
}

static const struct small_case {
    const char *name;
    size_t (*run)(size_t size, size_t rounds);
    size_t size, rounds;
} cases[] = {
    {"sparse-16", sparse_blocks, 16, 400000},
    {"sparse-256", sparse_blocks, 256, 200000},
    {"sparse-4K", sparse_blocks, 4 * KB, 30000},
    {"sparse-64K", sparse_blocks, 64 * KB, 10000},
    {"sparse-1M", sparse_blocks, MB, 1300},
    {"sparse-16M", sparse_blocks, 16 * MB, 120},
    {"filled-16", filled_blocks, 16, 300000},
    {"filled-256", filled_blocks, 256, 200000},
    {"filled-4K", filled_blocks, 4 * KB, 30000},
    {"filled-64K", filled_blocks, 64 * KB, 2800},
    {"filled-1M", filled_blocks, MB, 200},
    {"filled-16M", filled_blocks, 16 * MB, 13},
    {"calloc-4K", zeroed_blocks, 4 * KB, 30000},
    {"calloc-1M", zeroed_blocks, MB, 1300},
    {"realloc-double-4K", grow_by_doubling, 4 * KB, 10000},
    {"realloc-double-4M", grow_by_doubling, 4 * MB, 20},
    {"realloc-step-4K", grow_by_steps, 4 * KB, 200},
    {"realloc-step-256K", grow_by_steps, 256 * KB, 4},
    {"alloca", calls_with_alloca, 256, 1800000},
    {"vla-256", calls_with_vla, 256, 5000000},
    {"vla-16K", calls_with_vla, 16 * KB, 2300000},
    {"local-64", calls_with_small_array, 64, 5000000},
    {"local-4K", calls_with_large_array, PAGE, 1000000},
    {"memcpy-16", copies, 16, 10000000},
    {"memcpy-256", copies, 256, 2000000},
    {"memcpy-16K", copies, 16 * KB, 170000},
    {"memcpy-1M", copies, MB, 2300},
    {"memmove-256", moves, 256, 2000000},
    {"memset-16K", fills, 16 * KB, 270000},
    {"memcmp-256", comparisons, 256, 2100000},
    {"strcpy-24", string_copies, 24, 2400000},
    {"strcpy-4K", string_copies, 4 * KB, 50000},
    {"strtol", numbers, 64 * KB, 200},
    {"strspn", spans, 64 * KB, 400},
    {"snprintf", formats_to_memory, 24, 300000},
    {"fprintf", formats_to_file, 24, 300000},
    {"rows-in-order", rows_in_order, KB, 14000},
    {"rows-by-column", rows_by_column, KB, 4000},
    {"rows-at-random", rows_at_random, KB, 50000},
    {"short-loops", short_loops, KB, 40000},
    {"list-1K", list_chase, KB, 30000000},
    {"list-128K", list_chase, 128 * KB, 1200000},
    {"tree", tree_chase, 4 * KB, 1000000},
    {"search-8", searches, 8, 19000000},
    {"search-1K", searches, KB, 300000},
    {"scan", scans, 64 * KB, 800},
};

int main(int argc, char **argv) {
    for (size_t at = 0; at < sizeof cases / sizeof *cases; at++) {
        struct small_case chosen = cases[at];
        if (argc == 1) {
            puts(chosen.name);
        } else if (strcmp(argv[1], chosen.name) == 0) {
            size_t factor = argc > 2 ? strtoul(argv[2], NULL, 10) : 1;
            printf("%zu\n", chosen.run(chosen.size, chosen.rounds * factor));
            return 0;
        }
    }
    if (argc > 1)
        fprintf(stderr, "small: there is no case %s; run it alone for the list\n", argv[1]);
    return argc > 1;
}
