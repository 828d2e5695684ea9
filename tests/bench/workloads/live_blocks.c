/* Usage: live_blocks list|array COUNT [lose]

   Leaves COUNT small blocks reachable from a global, or with `lose`, from nowhere. Prints the time
   at which main ends, in nanoseconds since the epoch. */
#include "driver.h"

#include <string.h>
#include <time.h>

struct node {
    struct node *next;
    size_t payload[3];
};

static void *volatile root;

static struct node *make_node(struct node *next, size_t number) {
    struct node *node = allocate(sizeof *node);
    *node = (struct node){next, {number}};
    return node;
}

static void make_list(size_t count) {
    for (size_t number = 0; number < count; number++)
        root = make_node(root, number);
}

static void make_array(size_t count) {
    struct node **nodes = root = allocate(count * sizeof *nodes);
    for (size_t number = 0; number < count; number++)
        nodes[number] = make_node(NULL, number);
}

int main(int argc, char **argv) {
    REQUIRE(argc >= 3);
    size_t count = strtoul(argv[2], NULL, 10);
    if (strcmp(argv[1], "list") == 0)
        make_list(count);
    else
        make_array(count);
    if (argc > 3)
        root = NULL;

    struct timespec now;
    REQUIRE(clock_gettime(CLOCK_REALTIME, &now) == 0);
    printf("%lld\n", now.tv_sec * 1000000000LL + now.tv_nsec);
}
