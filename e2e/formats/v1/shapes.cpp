struct Shape { virtual int sides(); };
struct Square : Shape { int sides(); };

int sides_of(Shape *shape) {
    return dynamic_cast<Square *>(shape)->sides();
}
