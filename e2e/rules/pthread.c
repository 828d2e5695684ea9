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

static pthread_mutex_t global, session;
static int depth;

void take(void) { pthread_mutex_lock(&global); }
void give(void) { pthread_mutex_unlock(&global); }

void forgets_beside_wrappers(void) {
    take(); // expect: unbalanced-lock
    depth++;
}

int begin_job(void) {
    pthread_mutex_lock(&global); // expect: unbalanced-lock
    if (chance()) return -1;
    return pthread_mutex_unlock(&global);
}

void open_session(void) {
    pthread_mutex_lock(&session);
    depth++;
}

void close_session(void) {
    depth--;
    pthread_mutex_unlock(&session);
}

static void unlock_it(void *mutex) { pthread_mutex_unlock(mutex); }

void cleanup_after_locking(void) {
    pthread_mutex_lock(&global);
    pthread_cleanup_push(unlock_it, &global);
    pthread_cleanup_pop(1);
}

#define WITH(mutex) \
    for (int once = (pthread_mutex_lock(mutex), 1); once; once = (pthread_mutex_unlock(mutex), 0))

static void die(void) { fail(); }

int locked_getter(void) {
    pthread_mutex_lock(&global); // expect: unbalanced-lock
    return depth;
}

int more_tests(void) {
    int error = -pthread_mutex_lock(&global);
    if (error) return error;
    if (chance()) die();
    else pthread_mutex_unlock(&global);
    return 0;
}

int other_tests(struct table *a, struct table *b, int hurry) {
    WITH(&global) depth++;
    switch (pthread_mutex_lock(&global)) {
    case 0: break;
    default: return -1;
    }
    pthread_mutex_unlock(&global);
    int error = hurry ? pthread_mutex_trylock(&global) : pthread_mutex_lock(&global);
    if (error) return error;
    pthread_mutex_unlock(&global);
    if (a->size || hurry) pthread_mutex_lock(&global);
    b->size = 0, a->next = b;
    if (a->size || hurry) pthread_mutex_unlock(&global);
    return 0;
}

static pthread_mutex_t outer, spinning, attempted, optional, lonely, unpaired;

static void hold_outer(void) {
    pthread_mutex_lock(&outer);
    depth++;
}
void enter_outer(void) { hold_outer(); }
void leave_outer(void) { pthread_mutex_unlock(&outer); }

void begin_spinning(void) {
    while (chance()) pthread_mutex_lock(&spinning); // expect: unbalanced-lock
}

int try_to_lock(void) {
    if (pthread_mutex_trylock(&attempted)) return 0;
    if (chance()) return 1;
    pthread_mutex_unlock(&attempted);
    return 0;
}

int acquire_if_wanted(void) {
    if (chance()) return 0;
    pthread_mutex_lock(&optional);
    return 1;
}

void acquire_unannounced(void) {
    if (chance()) return;
    pthread_mutex_lock(&optional); // expect: unbalanced-lock
}

void release_optional(void) { pthread_mutex_unlock(&optional); }

void has_no_counterpart(void) { pthread_mutex_lock(&lonely); } // expect: unbalanced-lock

int holds_only_sometimes(void) {
    if (chance()) return 0;
    pthread_mutex_lock(&unpaired); // expect: unbalanced-lock
    return ++depth;
}

void lets_go(void) { pthread_mutex_unlock(&unpaired); }
