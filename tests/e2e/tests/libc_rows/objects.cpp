// The objects for the samples that call the compiled part of libstdc++.
#include <fstream>
#include <string>

extern "C" void *cxx_string() { return new std::string; }
extern "C" void *cxx_stream() { return new std::ofstream("/dev/null"); }
extern "C" void *cxx_buffer() { return (new std::ofstream("/dev/null"))->rdbuf(); }
