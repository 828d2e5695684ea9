#include <condition_variable>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <shared_mutex>

bool chance();
void work();

std::mutex global;
bool is_threaded, is_ready;

void never_unlocks() {
    global.lock(); // expect: unbalanced-lock
    work();
}

void its_caller() { never_unlocks(); }

int early_return() {
    global.lock(); // expect: unbalanced-lock
    if (chance()) return 1;
    global.unlock();
    return 0;
}

void every_path(int n) {
    global.lock();
    if (n == 1) std::abort();
    if (n == 2) {
        global.unlock();
        return;
    }
    if (n == 3) goto out;
    work();
out:
    global.unlock();
}

void throws() {
    global.lock(); // expect: unbalanced-lock
    if (chance()) throw 1;
    global.unlock();
}

void handler_forgets() {
    global.lock(); // expect: unbalanced-lock
    try {
        work();
    } catch (...) {
        return;
    }
    global.unlock();
}

void handler_remembers() {
    global.lock();
    try {
        work();
    } catch (...) {
        global.unlock();
        throw;
    }
    global.unlock();
}

void only_locking_throws() {
    try {
        global.lock();
        global.unlock();
    } catch (...) {
    }
}

void loops() {
    while (chance()) {
        global.lock(); // expect: unbalanced-lock
        if (chance()) break;
        global.unlock();
    }
}

void endless() {
    for (;;) {
        global.lock(); // expect: unbalanced-lock
        if (chance()) continue;
        global.unlock();
    }
}

enum class Kind { one, two };

void whole_enum(Kind kind) {
    global.lock();
    switch (kind) {
    case Kind::one: global.unlock(); break;
    case Kind::two: global.unlock(); break;
    }
}

void attempts() {
    if (!global.try_lock()) return;
    global.unlock();
    bool got = global.try_lock();
    work();
    if (got) global.unlock();
    while (!global.try_lock()) work();
    global.unlock();
    if (chance() && global.try_lock()) work(); // expect: unbalanced-lock
}

void correlated(bool wanted) {
    if (wanted) global.lock();
    work();
    if (wanted) global.unlock();
    if (is_threaded) global.lock();
    work();
    if (is_threaded) global.unlock();
    bool has_it = false;
    if (chance()) global.lock(), has_it = true;
    if (has_it) global.unlock();
}

void double_checked() {
    if (!is_ready) {
        global.lock(); // expect: unbalanced-lock
        if (is_ready) return;
        is_ready = true;
        global.unlock();
    }
}

void guards(std::mutex &a, std::mutex &b, std::unique_lock<std::mutex> &given) {
    std::unique_lock<std::mutex> deferred(global, std::defer_lock);
    deferred.lock();
    std::lock(a, b);
    std::lock_guard<std::mutex> first(a, std::adopt_lock), second(b, std::adopt_lock);
    given.lock();
}

void half_adopted(std::mutex &a, std::mutex &b) {
    std::lock(a, b); // expect: unbalanced-lock
    std::lock_guard<std::mutex> first(a, std::adopt_lock);
}

template <class Action> struct Finally {
    Action action;
    ~Finally() { action(); }
};

void scope_guard() {
    global.lock();
    Finally finally{[] { global.unlock(); }};
    if (chance()) return;
}

int not_a_mutex(const std::weak_ptr<int> &weak) {
    weak.lock();
    return *weak.lock();
}

struct Door {
    void lock();
    void unlock();
};

void leave(Door &door) { door.lock(); }

class Store {
    std::mutex mutex, paused;
    std::shared_mutex readers;
    std::mutex buckets[8];

public:
    void lock() { mutex.lock(); }
    void unlock() { mutex.unlock(); }
    void pause() { paused.lock(); }
    void resume() { paused.unlock(); }

    void through_wrappers() {
        pause(); // expect: unbalanced-lock
        if (chance()) return;
        resume();
    }

    void released_by_callee() {
        mutex.lock();
        unlock();
    }

    void entered_holding() {
        mutex.unlock();
        work();
        mutex.lock();
    }

    void read() {
        readers.lock_shared(); // expect: unbalanced-lock
        if (chance()) return;
        readers.unlock_shared();
    }

    void by_another_name() {
        auto &same = mutex;
        same.lock();
        this->mutex.unlock();
    }

    void all_buckets() {
        for (auto &bucket : buckets) bucket.lock();
        for (int i = 0; i < 8; ++i) buckets[i].unlock();
    }

    void one_bucket(int i) {
        buckets[i].lock(); // expect: unbalanced-lock
        if (chance()) return;
        buckets[i].unlock();
    }
};

struct Guard {
    explicit Guard(std::mutex &mutex) : mutex(mutex) { this->mutex.lock(); }
    ~Guard() { mutex.unlock(); }
    std::mutex &mutex;
};

void own_guard() { Guard guard(global); }

std::mutex annotated;
__attribute__((acquire_capability())) void hold() { annotated.lock(); }

template <class Mutex> void generic(Mutex &mutex) {
    mutex.lock(); // expect: unbalanced-lock
    if (chance()) return;
    mutex.unlock();
}

void instantiate(std::recursive_mutex &recursive) { generic(global), generic(recursive); }

#define ENTER() global.lock()

void macro_and_lambda() {
    [] {
        ENTER(); // expect: unbalanced-lock
    }();
}

struct Spin {
    void lock();
    void unlock();
};

void any_class(Spin &spin) {
    spin.lock(); // expect: unbalanced-lock
    if (chance()) return;
    spin.unlock();
}

std::mutex table[8], &stripe(int key), nobodys;

void computed(int key) {
    table[key % 8].lock();  // expect: unbalanced-lock
    stripe(key + 1).lock(); // expect: unbalanced-lock
    if (chance()) return;
    stripe(key + 1).unlock();
    table[key % 8].unlock();
}

void lock_and_forget() {
    nobodys.lock(); // expect: unbalanced-lock
    work();
}
