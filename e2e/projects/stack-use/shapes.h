#include "fill.h"

template <int Size> __attribute__((noinline)) int scratch() {
    FILL(bytes, Size);
    return bytes[0];
}

struct Shape {
    explicit Shape(int sides);
    ~Shape();
    int sides;
};
