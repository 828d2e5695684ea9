#include "shelf.h"

#include <utility>

void Shelf::stock(std::size_t place, int count) {
    counts[place] += count;
}

int Shelf::largest_count() const {
    int largest = 0;
    for (std::size_t place = 0; place <= counts.size(); place++) {  // Bug: one place too many.
        int count = counts[place];
        if (count > largest) largest = count;
    }
    return largest;
}

bool Shelf::add_note(std::string note) {
    notes.push_back(std::move(note));
    return note.size() > 0;  // Bug: the text has moved away. No test comes here.
}
