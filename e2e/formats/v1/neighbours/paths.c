#include <pthread.h>
#include <stdlib.h>
static pthread_mutex_t index_lock, queue_lock;

#define BOTH(first, second) \
    pthread_mutex_lock(&first), pthread_mutex_lock(&second), \
    pthread_mutex_unlock(&second), pthread_mutex_unlock(&first)

void serve(void) { BOTH(index_lock, queue_lock); }
void set_up(void) { BOTH(queue_lock, index_lock); }
void tear_down(void) { BOTH(queue_lock, index_lock); }

int peek(int state) {
    pthread_mutex_lock(&index_lock);
    if (state < 0) return -1;
    if (state > 9) return -2;
    pthread_mutex_unlock(&index_lock);
    return 0;
}

int fill(int state) {
    char *text = malloc(16);
    if (state < 0) return -1;
    if (state > 9) return -2;
    free(text);
    return 0;
}
