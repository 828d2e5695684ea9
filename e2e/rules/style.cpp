#include <algorithm>
#include <array>
#include <cassert>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <typeinfo>
#include <vector>

using std::string;
void look(const string &);
void change(string &);
void take(string &&);

struct Shape {
    virtual ~Shape();
    virtual double area() const = 0;
    virtual void draw();
    virtual void name(string text) { look(text); }
    virtual void grow();
};

#define OVERRIDE override

struct Circle : Shape {
    ~Circle();
    double area() const; // expect: missing-override
    void draw() OVERRIDE;
    void name(string text) override { look(text); }
    void grow() final;
    virtual void roll();
    double radius;
};

double Circle::area() const { return radius; }

template <class T> struct Box : Shape {
    virtual double area() const { return 0; } // expect: missing-override
};

template <class Base> struct Mixin : Base {
    void draw() {}
};

double instantiate() {
    struct Local : Circle {
        void roll() {} // expect: missing-override
    };
    return Box<int>().area() + Box<long>().area();
}

string moved_local() {
    string text;
    return std::move(text); // expect: redundant-move-return
}

string moved_parameter(string text) {
    return (std::move(text)); // expect: redundant-move-return
}

template <class T> T moved_generic() {
    T value;
    return std::move(value); // expect: redundant-move-return
}

template <class Result, class T> Result converted(T value) { return std::move(value); }

struct Holder {
    string text;
    string release() { return std::move(text); }
};

string needed_moves(string &&reference, string &other, Holder holder, int which) {
    static string kept;
    string local = moved_generic<string>() + converted<string>(string());
    auto inner = [&]() -> string { return std::move(local); };
    auto own = [] {
        string text;
        return std::move(text); // expect: redundant-move-return
    };
    auto [part] = Holder();
    switch (which) {
    case 0: return std::move(reference);
    case 1: return std::move(other);
    case 2: return std::move(holder.text);
    case 3: return std::move(kept);
    case 4: return std::move(part);
    default: return inner() + own();
    }
}

std::unique_ptr<Shape> other_type(std::unique_ptr<Circle> circle) { return std::move(circle); }

double casts(Shape *shape, Shape *other, Circle *circle) {
    dynamic_cast<Circle *>(shape)->roll(); // expect: unchecked-null-result
    (*dynamic_cast<Circle *>(other)).roll(); // expect: unchecked-null-result
    dynamic_cast<Circle &>(*shape).roll();
    dynamic_cast<Shape *>(circle)->draw();
    if (auto *found = dynamic_cast<Circle *>(shape)) found->roll();
    return sizeof(dynamic_cast<Circle *>(shape)->radius);
}

double tested_casts(Shape *a, Shape *b, Shape *c, Shape *d) {
    if (dynamic_cast<Circle *>(a)) dynamic_cast<Circle *>(a)->roll();
    assert(dynamic_cast<Circle *>(b) != nullptr);
    dynamic_cast<Circle *>(b)->roll();
    if (!dynamic_cast<Circle *>(c)) return 0;
    dynamic_cast<Circle *>(c)->roll();
    return dynamic_cast<Circle *>(d) ? 0 : dynamic_cast<Circle *>(d)->radius; // expect: unchecked-null-result
}

struct Point {
    Point(int x, int y);
    int x, y;
};

struct Tree {
    std::vector<Tree> children;
};

struct Owner {
    std::vector<std::unique_ptr<int>> parts;
};

std::size_t only_read(
    string text,                // expect: expensive-copy
    const std::vector<int> all, // expect: expensive-copy
    std::vector<int> indexed,   // expect: expensive-copy
    std::vector<int> walked,    // expect: expensive-copy
    std::map<int, int> table,   // expect: expensive-copy
    Holder holder,              // expect: expensive-copy
    Tree tree,                  // expect: expensive-copy
    string captured) {          // expect: expensive-copy
    look(text), look(holder.text);
    std::size_t sum = all.size() + indexed[0] + tree.children.size();
    for (int n : walked) sum += n;
    return sum + (table.find(1) != table.end()) + [&] { return captured.size(); }();
}

string changed(string appended, string passed, string moved, string returned, string unused,
               std::vector<int> sorted, std::vector<int> stored, std::vector<int> walked,
               std::map<int, int> table, Holder holder, string captured, string pointed) {
    appended += "x";
    change(passed);
    take(std::move(moved));
    std::sort(sorted.begin(), sorted.end());
    stored[0] = table[1];
    for (int &n : walked) ++n;
    holder.text.clear();
    [&] { captured.clear(); }();
    string *pointer = &pointed;
    pointer->clear();
    return returned;
}

std::size_t cheap_or_unique(std::string_view view, Point point, std::pair<int, int> pair,
                            std::array<int, 4> array, std::unique_ptr<int> unique, Owner owner,
                            std::vector<int>::iterator position) {
    return view.size() + point.x + pair.first + array.size() + *unique + owner.parts.size() + *position;
}

struct Person {
    string first, last;
    Person(string first,  // expect: expensive-copy
           string last)
        : first(first), last(std::move(last)) {}
};

void declared_only(string text);
void callback(string text) { look(text); }
void (*registered)(string) = callback;

template <class T> void generic(T value, string text) { // expect: expensive-copy
    look(value), look(text);
}

template <class T> void unknown_use(T action, string text) { action(text); }

void use_generics() { generic(string(), ""), generic("", ""), unknown_use(change, ""); }

struct Deep {
    Deep(const Deep &);
    char *bytes;
};

struct Cursor {
    Cursor(const Cursor &other) : at(other.at) {}
    char *at;
};

struct Node {
    std::vector<Node> children;
    std::unique_ptr<int> value;
};

struct Editor {
    explicit Editor(string &text);
};

bool copiers(Deep deep, // expect: expensive-copy
             Cursor cursor, Node node, std::vector<Node> nodes, string edited,
             std::vector<string> lines) { // expect: expensive-copy
    std::make_unique<Editor>(edited);
    for (auto &line : lines) look(line);
    return deep.bytes == cursor.at && node.value && nodes.empty();
}

void known_types(Shape *shape, Box<int> *box) {
    if (typeid(*shape) == typeid(Circle)) dynamic_cast<Circle *>(shape)->roll();
    dynamic_cast<Shape *>(box)->draw();
}

void cast_again(Shape *shape, Shape *other, Shape *third) {
    if (!dynamic_cast<Circle *>(shape)) return;
    other = third;
    dynamic_cast<Circle *>(shape)->roll();
    shape = other;
    dynamic_cast<Circle *>(shape)->roll(); // expect: unchecked-null-result
}

void another_test(Shape *shape, Shape *other, Shape *third, Shape *fourth, Shape *fifth) {
    if (dynamic_cast<Box<int> *>(shape)) dynamic_cast<Circle *>(shape)->roll(); // expect: unchecked-null-result
    if (typeid(*shape) == typeid(Circle)) dynamic_cast<Circle *>(other)->roll(); // expect: unchecked-null-result
    third->draw();
    dynamic_cast<Circle *>(third)[0].roll(); // expect: unchecked-null-result
    if (nullptr != dynamic_cast<Circle *>(fourth)) dynamic_cast<Circle *>(fourth)->roll();
    if (fifth) dynamic_cast<Circle *>(fifth)->roll(); // expect: unchecked-null-result
}

template <class T> void decided_later(Shape *shape) {
    if constexpr (sizeof(T) > 8) assert(dynamic_cast<Circle *>(shape));
    if constexpr (sizeof(T) > 8) dynamic_cast<Circle *>(shape)->roll();
}

int moved_number() {
    int number = 1;
    return std::move(number); // expect: redundant-move-return
}

int moved_volatile() {
    volatile int number = 1;
    return std::move(number);
}

string &&moved_reference(string &&text) { return std::move(text); }

template <class T> void specialized(T) {}
template <> void specialized(string text) { look(text); }

void insist(bool);

void compared_out_of_sight(Shape *left, Shape *right) {
    insist(dynamic_cast<Circle *>(left) != nullptr);
    dynamic_cast<Circle *>(left)->roll();
    insist(nullptr != dynamic_cast<Circle *>(right));
    dynamic_cast<Circle *>(right)->roll();
}
