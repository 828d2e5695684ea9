#include <alloca.h>
#include <stdio.h>
#include <stdlib.h>

void use(void *);
int odd(int);

int even(int n) { return n == 0 || odd(n - 1); } // expect: Recursion.Detected

void forever(int n) {
    printf("%d\n", n);
    if (n > 0)
        forever(n - 1); // expect: Recursion.Unconditional
    else
        forever(n + 1);
}

/* The optimizer leaves nothing of these two. */
static void pong(void);
void ping(void) { pong(); } // expect: Recursion.Unconditional
static void pong(void) { ping(); }

static void finish(void) { exit(0); }

void until_exit(int n) {
    if (n == 0) finish();
    until_exit(n - 1); // expect: Recursion.Detected
}

void until_unknown(int n) {
    if (n == 0) use(0);
    until_unknown(n - 1); // expect: Recursion.Detected
}

static void check(int n) { use(&n); }

void until_checked(int n) {
    check(n);
    until_checked(n + 1); // expect: Recursion.Detected
}

void serve(void) {
    for (;;)
        if (rand()) serve(); // expect: Recursion.Detected
}

void arrays(int n, int (*rows)[n]) {
    char fixed[64];
    char variable[n]; // expect: VLAUsage
    char unused[n];   // expect: VLAUsage
    char accepted[n]; // coretrace-ignore VLAUsage
    use(fixed), use(variable), use(accepted), use(rows);
}

void allocas(int n) {
    use(alloca(n)); // expect: AllocaUsageWarning
    int huge = 1 << 20, changed = 1 << 20;
    use(&changed);
    use(alloca(changed)); // expect: AllocaUsageWarning
    if (n) use(alloca(huge * sizeof(long))); // expect: AllocaTooLarge
}

__attribute__((noinline)) void half(void) {
    char bytes[6000];
    use(bytes);
}

__attribute__((noinline)) void both_halves(void) { // expect: StackFrameTooLarge
    char bytes[6000];
    half();
    use(bytes);
}

void only_a_caller(void) { both_halves(); }

__attribute__((noinline)) void accepted(void) { // coretrace-ignore StackFrameTooLarge
    char bytes[20000];
    use(bytes);
}

void with_another_path(void) { // expect: StackFrameTooLarge
    char bytes[6000];
    accepted();
    half();
    use(bytes);
}

#line 1 "grammar.y"
void generated(int n) { use(alloca(n)); } // expect: AllocaUsageWarning
