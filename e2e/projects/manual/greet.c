#include <stdio.h>
#include <stdlib.h>
/* The manual quotes this file's lines and columns. */
int greeting_length(void) {
    char *text = malloc(32);
    return text ? sprintf(text, "hello") : 0;
}

int main(void) { return greeting_length() != 5; }

char *make_name(void) {
    return malloc(8);
}
