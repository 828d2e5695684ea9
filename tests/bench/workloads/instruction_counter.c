// A plugin for qemu-user that prints the number of instructions that a program has run. The package has
// no header for the interface, so this declares the little that it uses of version 4.
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

typedef uint64_t Plugin;
// A word for each thread.
typedef struct {
    struct scoreboard *board;
    size_t offset;
} Counter;
struct block;
enum { ADD };

struct scoreboard *qemu_plugin_scoreboard_new(size_t size);
uint64_t qemu_plugin_u64_sum(Counter);
void qemu_plugin_register_vcpu_tb_trans_cb(Plugin, void (*)(Plugin, struct block *));
void qemu_plugin_register_vcpu_tb_exec_inline_per_vcpu(struct block *, int operation, Counter, uint64_t amount);
void qemu_plugin_register_atexit_cb(Plugin, void (*)(Plugin, void *), void *);
size_t qemu_plugin_tb_n_insns(const struct block *);

int qemu_plugin_version = 4;
static Counter counter;

static void add_counting(Plugin plugin, struct block *block) {
    qemu_plugin_register_vcpu_tb_exec_inline_per_vcpu(block, ADD, counter, qemu_plugin_tb_n_insns(block));
}

static void print(Plugin plugin, void *unused) { fprintf(stderr, "%lu\n", qemu_plugin_u64_sum(counter)); }

int qemu_plugin_install(Plugin plugin, const void *machine, int argument_count, char **arguments) {
    counter.board = qemu_plugin_scoreboard_new(sizeof(uint64_t));
    qemu_plugin_register_vcpu_tb_trans_cb(plugin, add_counting);
    qemu_plugin_register_atexit_cb(plugin, print, NULL);
    return 0;
}
