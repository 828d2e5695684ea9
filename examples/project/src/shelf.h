#pragma once

#include <cstddef>
#include <string>
#include <vector>

class Shelf {
public:
    explicit Shelf(std::size_t places) : counts(places) {}

    void stock(std::size_t place, int count);
    int largest_count() const;

    // Says whether the note had any text.
    bool add_note(std::string note);

private:
    std::vector<int> counts;
    std::vector<std::string> notes;
};
