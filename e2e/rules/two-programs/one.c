// Both programs have globals and functions of these names, and each keeps to its own order.
#include "own.h"

pthread_mutex_t a, b;

void enter(void) { pthread_mutex_lock(&a); }

int main(int count, char **arguments) {
    enter();
    pthread_mutex_unlock(&a);
    pthread_mutex_lock(&a), pthread_mutex_lock(&b);
    pthread_mutex_unlock(&b), pthread_mutex_unlock(&a);
    pthread_mutex_lock(&own_a), pthread_mutex_lock(&own_b);
    pthread_mutex_unlock(&own_b), pthread_mutex_unlock(&own_a);
}
