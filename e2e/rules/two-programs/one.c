// Both programs have globals of these names, and each keeps to its own order.
#include <pthread.h>

pthread_mutex_t a, b;

int main(void) {
    pthread_mutex_lock(&a), pthread_mutex_lock(&b);
    pthread_mutex_unlock(&b), pthread_mutex_unlock(&a);
}
