// Adds up as many scores as its argument says, though there are only three.
#include <cstdio>
#include <cstdlib>
#include <vector>

extern "C" int total(const int *scores, int count);

int main(int argc, char **argv) {
    std::vector<int> scores{7, 8, 9};
    std::printf("%d\n", total(scores.data(), argc > 1 ? std::atoi(argv[1]) : 3));
}
