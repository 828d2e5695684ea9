#include <stdexcept>

extern "C" void in_shared_library(int overflow) {
    char *block = new char[8];
    try {
        throw std::runtime_error("needs the C++ library");
    } catch (const std::exception &error) {
        block[7 + overflow] = *error.what();
    }
    delete[] block;
}
