#include <memory>
#include <mutex>
#include <shared_mutex>
#include <thread>

using Guard = std::lock_guard<std::mutex>;
bool chance();

namespace plain {
std::mutex a, b;
void forward() {
    Guard first(a);
    Guard second(b); // expect: lock-order-inversion
}
void backward() {
    b.lock(), a.lock();
    a.unlock(), b.unlock();
}
} // namespace plain

namespace ring {
std::mutex a, b, c;
void one() { Guard x(a), y(b); } // expect: lock-order-inversion
void two() { std::scoped_lock x(b); std::unique_lock y(c); }
void three() { Guard x(c), y(a); }
} // namespace ring

namespace not_nested {
std::mutex a, b;
void forward() { Guard x(b), y(a); }
void in_turn() {
    { Guard x(a); }
    Guard y(b);
}
void left_by_a_jump() {
    while (chance()) {
        Guard x(a);
        if (chance()) break;
    }
    Guard y(b);
}
void unlocked_early() {
    std::unique_lock x(a);
    x.unlock();
    Guard y(b);
}
void deferred() {
    std::unique_lock x(a, std::defer_lock);
    Guard y(b);
    x.lock();
}
void together() { std::scoped_lock x(a, b); }
void together_deferred() {
    std::unique_lock x(a, std::defer_lock), y(b, std::defer_lock);
    std::lock(x, y);
}
void attempted() {
    Guard x(a);
    if (b.try_lock()) b.unlock();
    std::unique_lock y(b, std::try_to_lock);
}
void in_another_thread() {
    Guard x(a);
    std::thread([] { Guard y(b); }).detach();
}
void steps_out(std::unique_lock<std::mutex> &held) {
    held.unlock();
    { Guard y(b); }
    held.lock();
}
void callee_steps_out() {
    std::unique_lock x(a);
    steps_out(x);
}
} // namespace not_nested

namespace relocked {
std::mutex a, b;
void forward() { Guard x(a), y(b); } // expect: lock-order-inversion
void backward() {
    std::unique_lock x(a, std::defer_lock);
    Guard y(b);
    x.lock();
}
} // namespace relocked

namespace gated {
std::mutex gate, a, b;
void forward() { Guard g(gate), x(a), y(b); }
void backward() { Guard y(b), x(a); }
void caller() {
    Guard g(gate);
    backward();
}
} // namespace gated

namespace readers {
std::shared_mutex a, b, c, d;
void forward() { std::shared_lock x(a), y(b); }
void backward() { std::shared_lock y(b), x(a); }
void reader() { std::shared_lock x(c), y(d); } // expect: lock-order-inversion
void writer() { std::unique_lock y(d), x(c); }
} // namespace readers

namespace recursive {
std::recursive_mutex a;
std::mutex b;
void inner() { std::lock_guard x(a); }
void outer() {
    std::lock_guard x(a);
    Guard y(b);
    inner();
}
} // namespace recursive

namespace members {
struct Cache;
struct Index {
    std::mutex mutex;
    std::shared_ptr<Cache> cache;
    void touch() { Guard x(mutex); }
    void rebuild();
};
struct Cache {
    std::mutex mutex;
    Index *index;
    void clear() { Guard x(mutex); }
    void evict() {
        Guard x(mutex);
        index->touch(); // expect: lock-order-inversion
    }
};
void Index::rebuild() {
    Guard x(mutex);
    cache->clear();
}
} // namespace members

namespace instances {
struct Account {
    std::mutex mutex;
};
void transfer(Account &from, Account &to) {
    Guard x(from.mutex), y(to.mutex); // expect: lock-order-inversion
}
void by_address(Account &one, Account &other) {
    if (&one < &other) Guard x(one.mutex), y(other.mutex);
    else Guard y(other.mutex), x(one.mutex);
}
void run() {
    Account a, b, c, d;
    std::thread one(transfer, std::ref(a), std::ref(b)), two(transfer, std::ref(b), std::ref(a));
    by_address(c, d), by_address(d, c);
}
} // namespace instances

namespace wrapped {
class Mutex {
    std::mutex inner;

public:
    void Lock() { inner.lock(); }
    void Unlock() { inner.unlock(); }
};
class MutexLock {
    Mutex *mutex;

public:
    explicit MutexLock(Mutex *given) : mutex(given) { mutex->Lock(); }
    ~MutexLock() { mutex->Unlock(); }
};
class Unlocker {
    Mutex &mutex;

public:
    explicit Unlocker(Mutex &given) : mutex(given) { mutex.Unlock(); }
    ~Unlocker() { mutex.Lock(); }
};
Mutex a, b, c, d;
void forward() { MutexLock x(&a), y(&b); } // expect: lock-order-inversion
void backward() { MutexLock y(&b), x(&a); }
void one_way() { MutexLock x(&c), y(&d); }
void steps_out() {
    MutexLock y(&d);
    Unlocker pause(d);
    MutexLock x(&c);
}
void unknown_before(Mutex *some) { MutexLock x(some), y(&c); }
void unknown_after(Mutex *other) { MutexLock y(&c), x(other); }
} // namespace wrapped

namespace returned {
std::mutex a, b;
std::unique_lock<std::mutex> enter() {
    std::unique_lock held(a);
    return held;
}
void forward() {
    auto held = enter();
    Guard y(b); // expect: lock-order-inversion
}
void backward() {
    Guard y(b);
    enter();
}
} // namespace returned

namespace generic {
template <class T> struct Queue {
    std::mutex head, tail;
    void push() { Guard x(tail), y(head); }
    void pop() { Guard y(head), x(tail); } // expect: lock-order-inversion
};
void use(Queue<int> &numbers, Queue<char> &letters) {
    numbers.push(), numbers.pop(), letters.push(), letters.pop();
}
} // namespace generic

namespace newborn {
std::mutex registry;
struct Socket {
    std::mutex mutex;
    void touch() { Guard x(mutex); }
    void announce() { Guard x(mutex), y(registry); }
};
Socket *create_socket();
void scratch() {
    Socket local;
    local.touch();
}
void under_the_lock() {
    Guard y(registry);
    Socket *made = create_socket(), *allocated = nullptr;
    if (chance()) allocated = new Socket;
    made->touch(), allocated->touch(), scratch();
}
} // namespace newborn

namespace destructors {
std::mutex a, b, c;
struct Entry {
    ~Entry() { Guard x(a); }
};
void forward() { Guard x(a), y(b); } // expect: lock-order-inversion
void further() { Guard x(a), z(c); } // expect: lock-order-inversion
void local() {
    Guard y(b);
    Entry entry;
}
void deleted(Entry *entry) {
    Guard z(c);
    delete entry;
}
} // namespace destructors

namespace moved_guards {
std::mutex a, b, c;
void forward() {
    std::unique_lock first(a);
    auto heir = std::move(first);
    Guard y(b); // expect: lock-order-inversion
}
void backward() { Guard y(b), x(a); }
void one_way() { Guard x(a), z(c); }
void emptied() {
    std::unique_lock z(c);
    z = {};
    Guard x(a);
}
void not_got() {
    std::unique_lock z(c, std::try_to_lock);
    if (!z.owns_lock()) Guard x(a);
}
} // namespace moved_guards

namespace no_real_gate {
std::mutex a, b, c, d, gate;
struct Side {
    std::mutex own;
    void forward() { Guard g(own), x(a), y(b); } // expect: lock-order-inversion
    void backward() { Guard g(own), y(b), x(a); }
} left, right;
void both() { left.forward(), right.backward(); }
void worker() { Guard z(c), w(d); } // expect: lock-order-inversion
void start() { std::thread(worker).detach(); }
void owner() {
    Guard g(gate);
    start();
    Guard w(d), z(c);
}
} // namespace no_real_gate

namespace two_at_one_call {
std::mutex a, b, c;
void both() {
    { Guard y(b); }
    Guard z(c);
}
void outer() {
    Guard x(a);
    both(); // expect: lock-order-inversion // expect: lock-order-inversion
}
void one() { Guard y(b), x(a); }
void two() { Guard z(c), x(a); }
} // namespace two_at_one_call

namespace suppressed {
std::mutex a, b;
void forward() { Guard x(a), y(b); }
void backward() { Guard y(b), x(a); } // coretrace-ignore lock-order-inversion
} // namespace suppressed

void local_mutexes() {
    std::mutex a, b;
    std::thread one([&] { Guard x(a), y(b); }); // expect: lock-order-inversion
    std::thread two([&] { Guard y(b), x(a); });
}

namespace gated_in_part {
std::mutex gate, other_gate, a, b, c, d, e, f, g;
// These two never run at once, so the ring never closes.
void one() { Guard held(gate), x(a), y(b); }
void two() { Guard held(gate), y(b), z(c); }
void three() { Guard z(c), x(a); }
void forward() { Guard held(gate), x(d), y(e); } // expect: lock-order-inversion
void backward() { Guard held(other_gate), y(e), x(d); }
void guarded() { Guard held(gate), x(f), y(g); }
void unguarded() { Guard x(f), y(g); } // expect: lock-order-inversion
void reversed() { Guard held(gate), y(g), x(f); }
} // namespace gated_in_part

namespace shared_in_some_places {
std::shared_mutex a, b, c, d, e, f;
void reads() { std::shared_lock x(a), y(b); } // expect: lock-order-inversion
void writes() { std::unique_lock x(a), y(b); }
void reads_backward() { std::shared_lock y(b), x(a); }
void reads_first() { std::shared_lock x(c); std::unique_lock y(d); }
void reads_first_again() { std::shared_lock x(c); std::unique_lock y(d); }
void reads_second() { std::unique_lock y(d); std::shared_lock x(c); }
void reads_second_again() { std::unique_lock y(d); std::shared_lock x(c); }
void writes_first() { std::unique_lock x(e), y(f); } // expect: lock-order-inversion
void then_reads() { std::shared_lock x(e), y(f); }
void then_reads_backward() { std::shared_lock y(f), x(e); }
} // namespace shared_in_some_places

namespace shortest_first {
std::mutex a, b, c, d;
void one() { Guard x(a), y(b); }
void two() { Guard y(b), z(c); } // expect: lock-order-inversion
void three() { Guard z(c), w(d); }
void four() { Guard w(d), x(a); }
void short_cut() { Guard w(d), y(b); }
} // namespace shortest_first

namespace plainest_place {
std::mutex a, b;
void inner() { Guard y(b); }
void through_a_call() { Guard x(a); inner(); }
void direct() { Guard x(a), y(b); } // expect: lock-order-inversion
void backward() { Guard y(b), x(a); }
} // namespace plainest_place
