#include "shelf.h"

int main() {
    Shelf shelf(3);
    shelf.stock(0, 5);
    shelf.stock(2, 7);
    return shelf.largest_count() >= 7 ? 0 : 1;
}
