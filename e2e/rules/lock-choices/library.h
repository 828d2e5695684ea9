#include <pthread.h>

extern pthread_mutex_t a, b;

#define NESTED(outer, inner) \
    pthread_mutex_lock(&outer), pthread_mutex_lock(&inner), pthread_mutex_unlock(&inner), pthread_mutex_unlock(&outer)

inline void in_the_header(void) { NESTED(a, b); }
