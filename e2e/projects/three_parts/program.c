/* The argument names the part that is to overflow its block. */
#include <stdlib.h>
#include <string.h>

void in_static_library(int overflow);
void in_shared_library(int overflow);

int main(int count, char **arguments) {
    const char *guilty = count > 1 ? arguments[1] : "";
    char *block = malloc(8);
    block[7 + !strcmp(guilty, "program")] = 1;
    free(block);
    in_static_library(!strcmp(guilty, "static"));
    in_shared_library(!strcmp(guilty, "shared"));
    return 0;
}
