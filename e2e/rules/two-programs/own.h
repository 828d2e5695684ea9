#include <pthread.h>

static pthread_mutex_t own_a, own_b;
