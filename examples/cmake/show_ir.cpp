// Prints the instrumented IR of a source file: show-ir -O2 total.c
#include <compilerlib/compiler.h>
#include <iostream>

int main(int argc, char **argv) {
    const compilerlib::CompileResult result =
        compilerlib::compile({argv + 1, argv + argc}, compilerlib::OutputMode::ToMemory, true);
    std::cerr << result.diagnostics;
    std::cout << result.llvmIR;
    return result.success ? 0 : 1;
}
