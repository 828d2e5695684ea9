/* Runs `work` on a painted stack, and prints how many bytes of that it changed. */
#include <stdio.h>
#include <string.h>
#include <ucontext.h>

void work(void);

static _Alignas(4096) unsigned char stack[1 << 16];
static unsigned char *top;

/* Above the frame pointer are only its saved value and the return address. */
static void find_top(void) { top = (unsigned char *)__builtin_frame_address(0) + 16; }

static void run(void (*function)(void)) {
    ucontext_t outside, inside;
    getcontext(&inside);
    inside.uc_stack.ss_sp = stack;
    inside.uc_stack.ss_size = sizeof stack;
    inside.uc_link = &outside;
    makecontext(&inside, function, 0);
    swapcontext(&outside, &inside);
}

int main(void) {
    run(find_top);
    memset(stack, 0xA5, sizeof stack);
    run(work);
    unsigned char *lowest = stack;
    while (*lowest == 0xA5) lowest++;
    printf("%td", top - lowest);
}
