#include "shared.h"

static pthread_mutex_t a, b;

void pool_grab(struct pool *pool) { pthread_mutex_lock(&pool->mutex); }
void pool_drop(struct pool *pool) { pthread_mutex_unlock(&pool->mutex); }

void pool_trim(struct pool *pool) {
    pool_grab(pool);
    journal_append();
    pool_drop(pool);
}

void pool_own_statics(void) {
    pthread_mutex_lock(&a), pthread_mutex_lock(&b);
    pthread_mutex_unlock(&b), pthread_mutex_unlock(&a);
}
