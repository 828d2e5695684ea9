#include "library.h"

// The header takes this order too, but its findings are not reported.
void forward(void) { NESTED(a, b); } // expect: lock-order-inversion
void backward(void) { NESTED(b, a); }

// Of two equal rings that share an edge, the one through the earlier names is shown.
pthread_mutex_t c, d, e, f;
void shared_edge(void) { NESTED(c, d); } // expect: lock-order-inversion
void first_ring(void) { NESTED(d, e); }
void first_ring_closes(void) { NESTED(e, c); }
void second_ring(void) { NESTED(d, f); }
void second_ring_closes(void) { NESTED(f, c); }

// Only its name says that it means to keep the lock.
pthread_mutex_t kept;
int depth;
void lock(void) {
    pthread_mutex_lock(&kept);
    if (depth) depth++;
    forward();
}
