#include "shapes.h"

// Callers name an alias of each of these.
Shape::Shape(int sides) : sides(sides + scratch<40>()) {}

Shape::~Shape() {
    FILL(bytes, 300);
    bytes[0] = scratch<500>();
}
