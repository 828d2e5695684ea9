#include <algorithm>
#include <array>

#include "shapes.h"

volatile int result;

extern "C" void work() {
    std::array<int, 4> counts{3, 4, 5, result};
    std::for_each(counts.begin(), counts.end(), [](int count) {
        Shape shape(count);
        result = shape.sides + scratch<40>();
    });
}
