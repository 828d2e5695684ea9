/* Producers and consumers around a bounded queue: one thread frees what another allocated. */
#include <inttypes.h>
#include <pthread.h>
#include <string.h>

#include "driver.h"

enum { PRODUCERS = 2, CONSUMERS = 2, QUEUE_CAPACITY = 64 };
enum { BATCHES_EACH = 8000, BATCH_LENGTH = 64, TEXT_SIZE = 1 << 16, LONGEST_BODY = 400 };

struct message {
    struct message *next;
    char *subject, *body;
};

/* Each entry is a list of messages. A null one tells a consumer to stop. */
static struct {
    pthread_mutex_t lock;
    pthread_cond_t has_room, has_entry;
    struct message *entries[QUEUE_CAPACITY];
    unsigned first, length;
} queue = {
    .lock = PTHREAD_MUTEX_INITIALIZER,
    .has_room = PTHREAD_COND_INITIALIZER,
    .has_entry = PTHREAD_COND_INITIALIZER,
};

static char *text;

static void put(struct message *batch) {
    pthread_mutex_lock(&queue.lock);
    while (queue.length == QUEUE_CAPACITY)
        pthread_cond_wait(&queue.has_room, &queue.lock);
    queue.entries[(queue.first + queue.length++) % QUEUE_CAPACITY] = batch;
    pthread_mutex_unlock(&queue.lock);
    pthread_cond_signal(&queue.has_entry);
}

static struct message *take(void) {
    pthread_mutex_lock(&queue.lock);
    while (queue.length == 0)
        pthread_cond_wait(&queue.has_entry, &queue.lock);
    struct message *batch = queue.entries[queue.first];
    queue.first = (queue.first + 1) % QUEUE_CAPACITY;
    queue.length--;
    pthread_mutex_unlock(&queue.lock);
    pthread_cond_signal(&queue.has_room);
    return batch;
}

static char *quote(uint32_t *random, size_t longest) {
    *random = *random * 1664525u + 1013904223u;
    size_t length = 1 + (*random >> 8) % longest;
    char *copy = allocate(length + 1);
    memcpy(copy, text + (*random >> 16) % (TEXT_SIZE - longest), length);
    copy[length] = '\0';
    return copy;
}

static void *produce(void *seed) {
    uint32_t random = *(uint32_t *)seed;
    for (int sent = 0; sent < BATCHES_EACH; sent++) {
        struct message *batch = NULL;
        for (int length = 0; length < BATCH_LENGTH; length++) {
            struct message *message = allocate(sizeof *message);
            message->next = batch;
            message->subject = quote(&random, 40);
            message->body = quote(&random, LONGEST_BODY);
            batch = message;
        }
        put(batch);
    }
    return NULL;
}

/* Adds, so that the total does not depend on which consumer got which message. */
static void *consume(void *total) {
    uint64_t sum = 0;
    for (struct message *message; (message = take()) != NULL;) {
        while (message != NULL) {
            struct message *next = message->next;
            sum += checksum(message->subject, strlen(message->subject));
            sum += checksum(message->body, strlen(message->body));
            free(message->subject);
            free(message->body);
            free(message);
            message = next;
        }
    }
    *(uint64_t *)total = sum;
    return NULL;
}

int main(void) {
    pthread_t producers[PRODUCERS], consumers[CONSUMERS];
    uint32_t seeds[PRODUCERS];
    uint64_t sums[CONSUMERS], total = 0;
    text = make_text(TEXT_SIZE);

    for (int i = 0; i < CONSUMERS; i++)
        REQUIRE(pthread_create(&consumers[i], NULL, consume, &sums[i]) == 0);
    for (int i = 0; i < PRODUCERS; i++) {
        seeds[i] = i + 1;
        REQUIRE(pthread_create(&producers[i], NULL, produce, &seeds[i]) == 0);
    }
    for (int i = 0; i < PRODUCERS; i++)
        REQUIRE(pthread_join(producers[i], NULL) == 0);
    for (int i = 0; i < CONSUMERS; i++)
        put(NULL);
    for (int i = 0; i < CONSUMERS; i++) {
        REQUIRE(pthread_join(consumers[i], NULL) == 0);
        total += sums[i];
    }

    printf("%d messages, total %016" PRIx64 "\n", PRODUCERS * BATCHES_EACH * BATCH_LENGTH, total);
    free(text);
    return 0;
}
