#include <errno.h>
#include <pthread.h>

int chance(void);

struct table {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    pthread_rwlock_t readers;
    struct table *next;
    int size;
};

int early_return(struct table *table) {
    pthread_mutex_lock(&table->mutex); // expect: unbalanced-lock
    while (!table->size) pthread_cond_wait(&table->changed, &table->mutex);
    if (chance()) return -1;
    pthread_mutex_unlock(&table->mutex);
    return 0;
}

int checked_results(struct table *table) {
    int error;
    if (pthread_mutex_lock(&table->mutex) != 0) return -1;
    pthread_mutex_unlock(&table->mutex);
    if ((error = pthread_mutex_trylock(&table->mutex))) return error;
    pthread_mutex_unlock(&table->mutex);
    if (pthread_mutex_trylock(&table->mutex) == EBUSY) return -1;
    pthread_mutex_unlock(&table->mutex);
    error = pthread_rwlock_rdlock(&table->readers); // expect: unbalanced-lock
    if (error) return error;
    if (chance()) return -1;
    return pthread_rwlock_unlock(&table->readers);
}

void hand_over_hand(struct table *at) {
    pthread_mutex_lock(&at->mutex);
    while (at->next) {
        struct table *next = at->next;
        pthread_mutex_lock(&next->mutex);
        pthread_mutex_unlock(&at->mutex);
        at = next;
    }
    pthread_mutex_unlock(&at->mutex);
}

void release(void *mutex);
void release_at(pthread_mutex_t **mutex);

void cleanup_handler(struct table *table) {
    pthread_cleanup_push(release, &table->mutex);
    pthread_mutex_lock(&table->mutex);
    pthread_cleanup_pop(1);
}

void cleanup_attribute(struct table *table) {
    __attribute__((cleanup(release_at))) pthread_mutex_t *held = &table->mutex;
    pthread_mutex_lock(held);
}

_Noreturn void fail(void);

void never_returns(struct table *table) {
    pthread_mutex_lock(&table->mutex);
    if (chance()) fail();
    else pthread_mutex_unlock(&table->mutex);
}
