#include "shared.h"

pthread_mutex_t journal_mutex;
static pthread_mutex_t a, b;

void journal_append(void) {
    pthread_mutex_lock(&journal_mutex);
    pthread_mutex_unlock(&journal_mutex);
}

void journal_flush(struct pool *pool) {
    pthread_mutex_lock(&journal_mutex);
    pool_grab(pool); // expect: lock-order-inversion
    pool_drop(pool);
    pthread_mutex_unlock(&journal_mutex);
}

int journal_count(struct pool *pool, int count) {
    pool_grab(pool); // expect: unbalanced-lock
    if (count < 0) return -1;
    pool_drop(pool);
    return count;
}

void journal_own_statics(void) {
    pthread_mutex_lock(&b), pthread_mutex_lock(&a);
    pthread_mutex_unlock(&a), pthread_mutex_unlock(&b);
}
