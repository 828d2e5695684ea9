#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int chance(void);
void keep(void *);

struct node {
    struct node *next;
    char *text;
    int link;
};

int early_return(const char *path) {
    FILE *file = fopen(path, "r"); // expect: ResourceLifetime.MissingRelease
    if (!file) return -1;
    if (fgetc(file) == EOF) return -1;
    return fclose(file);
}

void overwritten(void) {
    char *text = malloc(8); // expect: ResourceLifetime.MissingRelease
    text = strdup("x");
    free(text);
}

void second_fails(void) {
    char *first = malloc(8); // expect: ResourceLifetime.MissingRelease
    char *second = malloc(8);
    if (first == NULL || second == NULL) {
        free(second);
        return;
    }
    free(first), free(second);
}

static void fill(char *text) { strcpy(text, "x"); }
static void drop(char *text) { free(text); }

void visible_callees(void) {
    char *filled = malloc(8); // expect: ResourceLifetime.MissingRelease
    char *dropped = malloc(8);
    fill(filled), drop(dropped);
}

int failed_acquisitions(const char *path) {
    int descriptor;
    void *aligned;
    if ((descriptor = open(path, O_RDONLY)) < 0) return -1;
    close(descriptor);
    descriptor = open(path, O_RDONLY);
    if (descriptor == -1) return -1;
    while (close(descriptor) == -1 && errno == EINTR) {}
    if (posix_memalign(&aligned, 64, 64) != 0) return -1;
    free(aligned);
    if (posix_memalign(&aligned, 64, 64)) return -1; // expect: ResourceLifetime.MissingRelease
    descriptor = open(path, O_RDONLY); // expect: ResourceLifetime.MissingRelease
    if (descriptor < 0 || read(descriptor, aligned, 1) != 1) return -1;
    return close(descriptor);
}

char *handed_on(struct node *list, char **out) {
    char *stored = malloc(8), *given = malloc(8), *returned = malloc(8), *result = malloc(8);
    struct node *linked = malloc(sizeof *linked);
    list->text = stored;
    *out = result + 1;
    keep(given), keep(&linked->link);
    return strcpy(returned, "x");
}

int tidy(size_t size, int wanted) {
    char small[16], *buffer = small, *extra = NULL;
    int status = -1;
    if (size > sizeof small && !(buffer = malloc(size))) goto out;
    if (wanted) extra = malloc(size);
    if (chance()) abort();
    if (wanted) free(extra);
    status = 0;
out:
    if (buffer != small) free(buffer);
    return status;
}

void twice(char *text, struct node *node, FILE *file) {
    if (chance()) free(text);
    free(text); // expect: ResourceLifetime.DoubleRelease
    free(node->text);
    free(node->text); // expect: ResourceLifetime.DoubleRelease
    while (chance()) fclose(file); // expect: ResourceLifetime.DoubleRelease
}

void once(char *text, char *other, struct node *node, int early) {
    if (chance()) free(text), text = NULL;
    free(text);
    if (early) free(other);
    if (!early) free(other);
    for (; node; node = node->next) free(node->text);
}

char *after(struct node *list, char *a, char *b, char *c, int descriptor) {
    for (struct node *node = list; node; node = node->next) // expect: ResourceLifetime.UseAfterRelease
        free(node);
    free(a), free(b), free(c), close(descriptor);
    printf("%p %d %d", (void *)a, descriptor, a == b);
    a[0] = 0; // expect: ResourceLifetime.UseAfterRelease
    printf("%s", b); // expect: ResourceLifetime.UseAfterRelease
    fsync(descriptor); // expect: ResourceLifetime.UseAfterRelease
    return c; // expect: ResourceLifetime.UseAfterRelease
}

void before(struct node *list) {
    while (list) {
        struct node *next = list->next;
        free(list->text), free(list);
        list = next;
    }
}

void set_anew(struct node *node, const struct node *other, char *text) {
    free(node->text);
    *node = *other;
    free(node->text);
    memset(node, 0, sizeof *node);
    free(node->text), free(text);
    printf("%p", text);
}

static int accept(int token) { return token == chance(); }

int namesake(void) {
    int is_negative = accept('-');
    return is_negative ? -1 : 1;
}

static void give_up(void) { exit(1); }

void idioms(char *text, const char *name, struct node *node, struct node *same, int descriptor) {
    FILE *file = stdin;
    if (chance()) free(text), give_up();
    text[0] = 0;
    if (strcmp(name, "-")) file = fopen(name, "r");
    if (strcmp(name, "-")) fclose(file);
    free(node->text);
    same->text = NULL;
    free(node->text);
    close(descriptor), dup2(1, descriptor), fsync(descriptor);
}

void split(char **parts, int count) {
    char *whole = malloc(count);
    for (int i = 0; i < count; i++) parts[i] = &whole[i];
}

void through_a_copy(void) {
    char *first = malloc(4), *second = first;
    free(first);
    free(second); // expect: ResourceLifetime.DoubleRelease
}

static void end_with(int code);

static void end_soon(int code) { end_with(code); }

static void end_with(int code) {
    if (code) exit(code);
    else abort();
}

void helper_never_returns(void) {
    char *text = malloc(8);
    if (chance()) free(text), end_soon(1);
    free(text);
}

static int jumps_from_assembly(void) {
    __asm__ goto("jmp %l0" :::: away);
    __builtin_unreachable();
away:
    return 1;
}

void helper_returns_by_a_label(void) {
    char *text = malloc(8);
    free(text);
    jumps_from_assembly();
    free(text); // expect: ResourceLifetime.DoubleRelease
}
