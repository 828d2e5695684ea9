/* Uses the C interface. Its argument names a case; main.c is in the current folder. */
#define _GNU_SOURCE
#include <coretrace_compiler.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static _Thread_local coretrace_compile_result *last;

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0                                                                         \
                 : (dprintf(2, "line %d: %s\n%s", __LINE__, #condition,                            \
                            last ? last->diagnostics : ""),                                        \
                    _exit(1)))
#define COUNT(...) (int)(sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *))
#define ARGUMENTS(...) COUNT(__VA_ARGS__), (const char *[]){__VA_ARGS__}
#define COMPILE(mode, instrument, ...)                                                             \
    keep(coretrace_compile(ARGUMENTS(__VA_ARGS__), CORETRACE_TO_##mode, instrument, NULL))
#define FAILED_WITH(text) (!last->success && !last->output_size && strstr(last->diagnostics, text))

static bool keep(coretrace_compile_result *result) {
    coretrace_compile_result_free(last);
    last = result;
    return result && result->success;
}

static bool is_instrumented(void) { return memmem(last->output, last->output_size, "__coretrace_", 12); }
static bool exists(const char *path) { return access(path, F_OK) == 0; }

static void save(const char *path, const char *bytes, size_t size) {
    FILE *file = fopen(path, "w");
    CHECK(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
}

static void modes(void) {
    CHECK(COMPILE(IR, false, "main.c") && strstr(last->output, "define ") && !is_instrumented());
    CHECK(COMPILE(IR, true, "-Werror", "-c", "main.c", "-o", "main.ll") && is_instrumented());
    CHECK(strlen(last->output) == last->output_size && !last->diagnostics_size);
    CHECK(COMPILE(FILE, false, "--instrument", "--in-mem", "-S", "-emit-llvm", "main.c"));
    CHECK(is_instrumented() && !exists("main.ll"));

    CHECK(COMPILE(BITCODE, true, "-Werror", "-S", "-emit-llvm", "-MD", "main.c", "-o=main.bc"));
    CHECK(is_instrumented() && !exists("main.bc") && exists("main.d") && !exists("-.d"));
    save("saved.bc", last->output, last->output_size);
    CHECK(COMPILE(FILE, true, "saved.bc") && !last->output_size && exists("a.out"));
}

static void failures(void) {
    save("bad \xff.c", "int f(void) { return x; }", 25);
    CHECK(!COMPILE(IR, true, "bad \xff.c") && FAILED_WITH(".c:1:22: error: use of undeclared"));
    CHECK(COMPILE(IR, false, "-Wextra", "main.c") && strstr(last->diagnostics, "warning: unused"));
    CHECK(!COMPILE(FILE, false, "main.c", "-lmissing") && FAILED_WITH("-lmissing"));
    CHECK(!COMPILE(FILE, true, "--ct-bonds", "main.c") && FAILED_WITH("mean '--ct-bounds'"));
    CHECK(!COMPILE(IR, false, "-E", "main.c") && FAILED_WITH("'-E' leaves no LLVM IR"));
    CHECK(!COMPILE(BITCODE, false, "--version") && FAILED_WITH("made no LLVM IR"));
    CHECK(!COMPILE(IR, false, "main.c", "main.c") && FAILED_WITH("multiple output files"));
    CHECK(!COMPILE(IR, false, "main.c", NULL) && FAILED_WITH("argv is null"));
    CHECK(!keep(coretrace_compile(0, NULL, 0, true, NULL)) && FAILED_WITH("no input files"));
    CHECK(!keep(coretrace_compile(1, NULL, 0, true, NULL)) && FAILED_WITH("argv is null"));
    CHECK(!keep(coretrace_compile(-1, NULL, 0, true, NULL)) && FAILED_WITH("negative"));
    CHECK(!keep(coretrace_compile(ARGUMENTS("main.c"), 3, true, NULL)) && FAILED_WITH("mode"));
    CHECK(!keep(coretrace_compile(ARGUMENTS("main.c"), 1, true, "empty")) && FAILED_WITH("'empty/"));

    char buffer[9] = "--------";
    CHECK(compile_c(ARGUMENTS("-c", "bad \xff.c"), buffer, 4) == 0 && !memcmp(buffer, "bad\0-", 5));
    CHECK(compile_c(ARGUMENTS("-c", "missing.c"), buffer, 0) == 0 && *buffer == 'b');
    CHECK(compile_c(ARGUMENTS("-c", "missing.c"), NULL, 9) == 0);
    CHECK(compile_c(ARGUMENTS("--instrument", "--in-memory", "-S", "-emit-llvm", "main.c"), buffer, 9) == 1);
    CHECK(!*buffer && !exists("main.ll"));

    signal(SIGCHLD, SIG_IGN);
    CHECK(!COMPILE(IR, false, "main.c") && FAILED_WITH("must not ignore SIGCHLD"));
}

static void *compile_own_name(void *name) {
    char definition[] = "-Dmain=thread_?";
    definition[14] = *(char *)name;
    CHECK(COMPILE(IR, true, definition, "main.c") && strstr(last->output, definition + 7));
    CHECK(is_instrumented());
    keep(NULL);
    return NULL;
}

static void threads(void) {
    pthread_t threads[6];
    pthread_attr_t small;
    CHECK(!pthread_attr_init(&small) && !pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN));
    for (int index = 0; index < 6; index++)
        CHECK(!pthread_create(&threads[index], &small, compile_own_name, &"abcdef"[index]));
    for (int index = 0; index < 6; index++)
        CHECK(!pthread_join(threads[index], NULL));
}

static void from_elsewhere(void) {
    CHECK(chdir("/") == 0);
    CHECK(COMPILE(IR, true, "-x", "c", "/dev/null") && is_instrumented());
}

static void without_installation(void) {
    CHECK(COMPILE(FILE, false, "main.c") && exists("a.out"));
    CHECK(!COMPILE(IR, true, "main.c") && FAILED_WITH("found no CoreTrace installation"));
}

int main(int argc, char **argv) {
#define CASE(name) if (argc == 2 && !strcmp(argv[1], #name)) return name(), keep(NULL)
    CASE(modes);
    CASE(failures);
    CASE(threads);
    CASE(from_elsewhere);
    CASE(without_installation);
    return 2;
}
