// A plugin for qemu-user that prints the number of instructions that a program of one thread has run.
// Debian has no header for the interface, so this declares the little that it uses of version 1.
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

typedef uint64_t Plugin;
struct block;
enum { ADD_TO_WORD };

void qemu_plugin_register_vcpu_tb_trans_cb(Plugin, void (*)(Plugin, struct block *));
void qemu_plugin_register_vcpu_tb_exec_inline(struct block *, int operation, void *word, uint64_t amount);
void qemu_plugin_register_atexit_cb(Plugin, void (*)(Plugin, void *), void *);
size_t qemu_plugin_tb_n_insns(const struct block *);

int qemu_plugin_version = 1;
static uint64_t count;

static void add_counting(Plugin plugin, struct block *block) {
    qemu_plugin_register_vcpu_tb_exec_inline(block, ADD_TO_WORD, &count, qemu_plugin_tb_n_insns(block));
}

static void print(Plugin plugin, void *unused) { fprintf(stderr, "%lu\n", count); }

int qemu_plugin_install(Plugin plugin, const void *machine, int argument_count, char **arguments) {
    qemu_plugin_register_vcpu_tb_trans_cb(plugin, add_counting);
    qemu_plugin_register_atexit_cb(plugin, print, NULL);
    return 0;
}
