/* Joins a directory and a file name. The bug: no room is left for the terminating zero.
 *
 * Built with plain clang, this prints the right path and exits with 0.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char *join_path(const char *directory, const char *name) {
    size_t directory_length = strlen(directory);
    size_t name_length = strlen(name);
    size_t length = directory_length + 1 + name_length;

    char *path = malloc(length);
    if (path == NULL)
        return NULL;
    memcpy(path, directory, directory_length);
    path[directory_length] = '/';
    memcpy(path + directory_length + 1, name, name_length);
    path[length] = '\0';
    return path;
}

int main(void) {
    char *path = join_path("/etc/demo", "settings.ini");
    if (path == NULL)
        return EXIT_FAILURE;
    puts(path);
    free(path);
    return EXIT_SUCCESS;
}
