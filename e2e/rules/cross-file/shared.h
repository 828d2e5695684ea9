#include <pthread.h>

extern pthread_mutex_t journal_mutex;

struct pool {
    pthread_mutex_t mutex;
};

void pool_grab(struct pool *pool);
void pool_drop(struct pool *pool);
void pool_trim(struct pool *pool);
void journal_append(void);
