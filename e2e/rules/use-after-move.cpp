#include <cassert>
#include <cstdlib>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

using std::string;
void take(string);
void take_rvalue(string &&);
bool offer(string &&);
void look(const string &);
void refill(string &);
void refill(string *);
void both(std::size_t, string);
string transform(string);
bool chance();
[[noreturn]] void fail();
void sink(std::unique_ptr<int>);
void sink(std::shared_ptr<int>);
void number(int &&);
void run(std::function<void()>);

void straight(string s) {
    take(std::move(s));
    look(s); // expect: use-after-move
    look(s);
}

void by_rvalue_reference(string s) {
    take_rvalue(std::move(s));
    (void)s.size(); // expect: use-after-move
}

void twice(string s) {
    take(std::move(s));
    take(std::move(s)); // expect: use-after-move
}

void assigned_from(string s, string &t) {
    t = std::move(s);
    s += "x"; // expect: use-after-move
}

void one_branch(string s) {
    if (chance()) take(std::move(s));
    look(s); // expect: use-after-move
}

void either_branch(string s) {
    if (chance()) take(std::move(s));
    else look(s);
}

void loops(string a, string b, string c, string d, string e) {
    for (int i = 0; i < 3; ++i) take(std::move(a)); // expect: use-after-move
    while (chance()) {
        look(b); // expect: use-after-move
        take(std::move(b));
    }
    do take(std::move(c)); // expect: use-after-move
    while (chance());
    do take(std::move(d));
    while (false);
    for (;;)
        if (chance()) {
            take(std::move(e));
            break;
        }
}

void fresh_each_round(std::vector<string> &all, string kept) {
    for (auto &s : all) take(std::move(s));
    while (chance()) {
        string s;
        take(std::move(s));
        take(std::move(kept));
        kept = "again";
    }
}

void partial_for_heads(string a, string b, string c) {
    for (take(std::move(a));;)
        if (chance()) break;
    for (;; take(std::move(b))) // expect: use-after-move
        if (chance()) break;
    for (; chance(); c.clear()) take(std::move(c));
}

void jumps(string a, string b) {
again:
    take(std::move(a)); // expect: use-after-move
    if (chance()) goto again;
    if (chance()) {
        take(std::move(b));
        goto done;
    }
    look(b);
done:;
}

void switches(int n, string a, string b) {
    switch (n) {
    case 0:
        take(std::move(a));
        [[fallthrough]];
    case 1:
        look(a); // expect: use-after-move
        take(std::move(b));
        break;
    default:
        look(b);
    }
}

void hidden_init(string s, std::vector<int> &v) {
    take(std::move(s));
    switch (s = "x"; v.size()) {
    default:
        look(s);
    }
    take(std::move(s));
    for (s.clear(); int n : v) both(n, s);
}

void if_init(string a, string b) {
    if (take(std::move(a)); chance()) look(a); // expect: use-after-move
    if (chance()) take(std::move(b));
    else look(b);
}

void handlers(string a, string b, std::vector<string> &v) {
    try {
        take(std::move(a));
    } catch (...) {
        look(a); // expect: use-after-move
    }
    try {
        v.push_back(std::move(b));
    } catch (...) {
        look(b);
    }
}

void short_circuits(string a, string b) {
    if (chance() && (take(std::move(a)), chance())) return;
    look(a); // expect: use-after-move
    if (chance() || (take(std::move(b)), false)) look(b);
}

void never_returns(string s) {
    if (chance()) take(std::move(s)), fail();
    if (chance()) take(std::move(s)), std::abort();
    if (chance()) take(std::move(s)), throw 1;
    if (chance()) take(std::move(s)), assert(false);
    look(s);
}

void given_a_new_value(string s, std::optional<string> o, std::vector<std::optional<string>> &v) {
    take(std::move(s));
    s.clear();
    take(std::move(s));
    s.assign("x");
    take(std::move(s));
    refill(s);
    take(std::move(s));
    refill(&s);
    s = transform(std::move(s));
    take(std::move(s));
    string().swap(s);
    look(s);
    v.push_back(std::move(o));
    o.emplace("x");
    look(*o);
}

void through_aliases(string a, string b) {
    string &same = a;
    take(std::move(a));
    same = "x";
    look(a);
    auto renew = [&] { b = "x"; };
    take(std::move(b));
    renew();
    look(b);
}

void correlated(bool early, int mode, string a, string b, string c) {
    if (early) take(std::move(a));
    if (!early) look(a);
    if (mode == 1) take(std::move(b));
    if (mode == 2) take(std::move(b));
    for (bool sent = false; !sent;)
        if (chance()) {
            take(std::move(c));
            sent = true;
        }
}

void no_longer_correlated(bool early, string s) {
    if (early) take(std::move(s));
    early = chance();
    if (!early) look(s); // expect: use-after-move
}

void not_really_moved(string s, const string &constant, int n, std::map<int, string> &map) {
    look(std::move(s));
    static_cast<void>(std::move(s));
    while (!offer(std::move(s))) {}
    if (!map.try_emplace(1, std::move(s)).second) look(s);
    take(std::move(constant));
    look(constant);
    number(std::move(n));
    both(n, s);
}

void unevaluated(string s) {
    take(std::move(s));
    decltype(s.size()) n = sizeof(s) + noexcept(look(s));
    (void)n, (void)s;
}

void unsequenced(string s) {
    both(s.size(), std::move(s)); // expect: use-after-move
}

void copied_by_the_library(string s, std::vector<string> &v) {
    v.emplace_back(std::move(s));
    v.emplace_back(s); // expect: use-after-move
}

int pointers(std::unique_ptr<int> a, std::unique_ptr<int> b, std::shared_ptr<int> c) {
    sink(std::move(a));
    if (chance()) sink(std::move(b));
    sink(std::move(c));
    assert(c == nullptr);
    return (b ? *b : 0) + *a; // expect: use-after-move
}

void lambdas(string a, string b, string c, string d) {
    run([owned = std::move(a)] { look(owned); });
    look(a); // expect: use-after-move
    take(std::move(b));
    run([b] { look(b); }); // expect: use-after-move
    auto later = [&] { look(c); }; // expect: use-after-move
    take(std::move(c));
    later();
    run([d]() mutable { take(std::move(d)); });
    look(d);
    run([] {
        string inner;
        take(std::move(inner));
        look(inner); // expect: use-after-move
    });
}

struct Pair {
    string first, second;
};

void members(Pair p) {
    take(std::move(p.first));
    look(p.second);
    look(p.first); // expect: use-after-move
}

struct Derived : Pair {
    std::size_t size;
    string name;
    Derived(Derived &&other) : Pair(std::move(other)), size(other.size), name(std::move(other.name)) {}
    Derived(string s) : name(std::move(s)), size(s.size()) {}
    Derived(string s, int) : Pair{std::move(s), ""}, size(s.size()) {} // expect: use-after-move
};

template <class T> void generic(T value, std::vector<T> &out) {
    out.push_back(std::move(value));
    out.push_back(value); // expect: use-after-move
}

template <class T> void never_instantiated(T value, T other) {
    T copy = std::move(value);
    value.size(); // expect: use-after-move
    T second(std::move(other));
    other.clear();
    other.size();
}

struct Stream {};
Stream &operator<<(Stream &, int);

template <class T> void long_chain(Stream &out, T value) {
    T kept = std::move(value);
    out << kept << 1 << 2 << 3 << 4 << 5 << 6 << 7 << 8 << 9 << 10 << 11 << 12 << 13 << 14 << 15 << 16
        << 17 << 18 << 19 << 20 << 21 << 22 << 23 << 24 << 25 << 26 << 27 << 28 << 29 << 30 << 31
        << value; // expect: use-after-move
}

template <class T> void decided_later(T value) {
    if constexpr (sizeof(T) > 8) take(std::move(value));
    if constexpr (sizeof(T) <= 8) look(value);
}

void instantiate(std::vector<string> &strings, std::vector<Pair> &pairs) {
    generic(string(), strings);
    generic(Pair(), pairs);
    decided_later(string());
}

#define LOOK_TWICE(text) (look(text), look(text))
#define EACH(round) for (int round = 0; round < 3;)

void macros(string a, string b) {
    take(std::move(a));
    LOOK_TWICE(
        a); // expect: use-after-move
    EACH(i) {
        take(std::move(b)); // expect: use-after-move
        ++i;
    }
}

struct Sized {
    string text;
    std::size_t size;
};

Sized in_order(string a, string b, string c, std::unique_ptr<Sized> p) {
    Sized size_first{string(b.size(), 'x'), transform(std::move(b)).size()};
    auto lambda = [owned = std::move(p), size = p->size] {}; // expect: use-after-move
    string either = chance() ? std::move(c) : string();
    look(c); // expect: use-after-move
    return {std::move(a), a.size()}; // expect: use-after-move
}

template <class A, class B> void expect_equal(const A &, const B &);

int *raw_pointers(std::unique_ptr<int> a, std::unique_ptr<int> b) {
    sink(std::move(a)), sink(std::move(b));
    expect_equal(a.get(), nullptr);
    return b.get(); // expect: use-after-move
}

template <class... Parts> void log(const char *, Parts &&...);
template <class Action, class... Parts> void retry(Action, Parts &&...);

void forwarded(string a, string b) {
    take(std::move(a)), take(std::move(b));
    log("sent {}", a); // expect: use-after-move
    retry(chance, b);
    look(b);
}

void flags_and_codes(int mode, int other, string a, string b, string c) {
    if (mode == 1 || other != mode) take(std::move(a));
    if (!(mode == 1 || mode != other)) look(a);
    int error = 0;
    const char *reason = nullptr;
    if (chance()) take(std::move(b)), error = -1;
    if (chance()) take(std::move(c)), reason = "gone";
    if (error >= 0) look(b);
    if (!reason) look(c);
}

#define LOOK_AT_BOTH() (look(a), look(b))

void two_in_one_macro(string a, string b) {
    auto unused = [&] { look(a); };
    take(std::move(a)), take(std::move(b));
    (void)unused;
    LOOK_AT_BOTH(); // expect: use-after-move // expect: use-after-move
}

void last_round(const std::vector<int> &ids, string a, string b) {
    for (std::size_t i = 0; i < ids.size(); ++i) {
        if (i + 1 == ids.size()) take(std::move(a));
        else take(a);
        if (ids[i] == 0) take(std::move(b)); // expect: use-after-move
    }
}

std::size_t asks_the_heir(string text, Sized sized) {
    std::optional<string> heir;
    if (chance()) heir = std::move(text);
    if (!heir) look(text);
    Sized other = std::move(sized);
    return sized.size;
}

void TryLater(string &&);
string &&passed_through(string &&);

void may_be_declined(string a, string b) {
    TryLater(std::move(a));
    look(a);
    passed_through(std::move(b));
    look(b);
}

void two_moves_reach_one_use(string s) {
    if (chance()) take(std::move(s));
    else take_rvalue(std::move(s));
    look(s); // expect: use-after-move
}

void not_the_last_round(int mode, string a, string b, string c) {
    for (int i = 0; i < 3; ++i)
        if (mode > 1) take(std::move(a)); // expect: use-after-move
    for (int i = 0; i < 3; ++i) {
        if (i == 2) take(std::move(c));
        take(std::move(b)); // expect: use-after-move
    }
}

void asks_another(string a, string b, string d) {
    std::optional<string> heir, stranger;
    if (chance()) heir = std::move(a);
    stranger = std::move(d);
    if (!stranger) look(a); // expect: use-after-move
    string plain;
    if (chance()) plain = std::move(b);
    if (plain.empty()) look(b); // expect: use-after-move
}

void asks_a_pointer(std::unique_ptr<int> given) {
    std::unique_ptr<int> heir;
    if (chance()) heir = std::move(given);
    if (!heir) number(+*given);
}

void through_pointers(string a, string b, string c, string other) {
    string *declared = &a, *assigned, *unrelated = &other;
    const string *reader = &c;
    assigned = &b;
    take(std::move(a)), take(std::move(b)), take(std::move(c));
    *declared = *assigned = *unrelated;
    look(a), look(b);
    look(c); // expect: use-after-move
}

void lambda_renews_something_else(string copied, string kept, string other) {
    auto renew = [copied, &other]() mutable { copied = other = "x"; };
    take(std::move(copied)), take(std::move(kept));
    renew();
    look(copied); // expect: use-after-move
    look(kept);   // expect: use-after-move
}

void lambda_runs_at_once(string a, string b, string c) {
    std::function<void()> later = [&] { look(b); };
    std::size_t size = [&] { return c.size(); }();
    take(std::move(a)), take(std::move(b)), take(std::move(c));
    run([&] { look(a); }); // expect: use-after-move
    number(+size);
}

void whole_and_part(Pair renewed, Pair read, Pair whole) {
    take(std::move(renewed.first));
    renewed = Pair();
    look(renewed.first);
    take(std::move(read.first));
    Pair copy = read;
    read.second = "x";
    look(read.first); // expect: use-after-move
    Pair heir = std::move(whole);
    look(whole.second); // expect: use-after-move
}

struct Buffer {
    string name;
    char *bytes;
};

char *pointer_member(Buffer buffer) {
    Buffer heir = std::move(buffer);
    return buffer.bytes; // expect: use-after-move
}

template <class Base> struct Layer : Base {
    Layer(Layer &&other) : Base(std::move(other)), name(other.name) {}
    Layer &operator=(Layer &&other) {
        Base::operator=(std::move(other));
        name = other.name;
        return *this;
    }
    string name;
};

template <class T> void not_an_assignment(T &&other) {
    T heir = std::move(other);
    other.size(); // expect: use-after-move
}

string shared_text;

void globals_may_be_renewed() {
    take(std::move(shared_text));
    chance();
    look(shared_text);
}

void emptied(std::unique_ptr<int> a, std::unique_ptr<int> b, std::shared_ptr<int> c) {
    sink(std::move(a)), sink(std::move(b)), sink(std::move(c));
    if (a.get()) number(+*a);
    expect_equal(b, b);
    number(+*b); // expect: use-after-move
    if (c != nullptr) number(+*c);
}

void lambda_runs_after_renewal(string s) {
    take(std::move(s));
    auto show = [&] { look(s); };
    s = "x";
    show();
}

void lambda_reads_twice(string s) {
    take(std::move(s));
    run([&] {
        look(s); // expect: use-after-move
        look(s);
    });
}

void callback_may_renew(string s) {
    run([&] { s = "x"; });
    take(std::move(s));
    chance();
    look(s);
}

void pointer_moved_twice(std::unique_ptr<int> p) {
    sink(std::move(p));
    sink(std::move(p)); // expect: use-after-move
}

void get(string);

void only_named_like_an_accessor(string s, string other) {
    string &unrelated = other;
    get(std::move(s));
    look(s); // expect: use-after-move
}

struct Label {
    void operator=(string &&text) {
        take(std::move(text));
        look(text); // expect: use-after-move
    }
};

extern char *last_block;

static void use_up_memory() {
    try {
        for (;;) last_block = new char[1 << 30];
    } catch (...) {
    }
}

void helper_returns_by_a_handler(string s) {
    take(std::move(s));
    use_up_memory();
    look(s); // expect: use-after-move
}
