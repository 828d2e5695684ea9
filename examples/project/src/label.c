#include "label.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

char *label_of(const char *name) {
    char *label = strdup(name);
    if (!label) abort();
    for (char *letter = label; *letter; letter++) *letter = (char)toupper((unsigned char)*letter);
    return label;
}

int labels_match(const char *one, const char *other) {
    char *first = label_of(one);
    char *second = label_of(other);
    int match = strcmp(first, second) == 0;
    free(first); /* Bug: the second label is lost. */
    return match;
}
