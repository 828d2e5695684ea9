#include <array>
#include <memory>
#include <string>

bool chance();

struct Widget {
    explicit Widget(Widget *parent = nullptr);
    void show();
    int size() const;
};

namespace library {
void free(void *);
}

int lifetimes(Widget *parent, Widget *old) {
    int *numbers = new int[4]; // expect: ResourceLifetime.MissingRelease
    Widget *lost = new Widget; // expect: ResourceLifetime.MissingRelease
    Widget *child = new Widget(parent), *shown = new Widget, *owned = new Widget;
    std::unique_ptr<Widget> owner(owned);
    shown->show();
    library::free(parent), library::free(parent);
    delete old;
    if (chance()) return lost->size() + child->size() + old->size(); // expect: ResourceLifetime.UseAfterRelease
    delete[] numbers;
    delete lost;
    delete lost; // expect: ResourceLifetime.DoubleRelease
    return 0;
}

const int &by_reference(const int &given) {
    int local = given;
    const int &alias = given;
    if (chance()) return alias;
    return local; // expect: StackPointerEscape
}

const char *inner_buffer() {
    std::string text = "x";
    std::array<int, 2> two;
    two[2] = two[1]; // expect: StackBufferOverflow
    return text.c_str(); // expect: StackPointerEscape
}
