// Uses the C++ header; main.c is in the current folder.
#include <cassert>
#include <compilerlib/compiler.h>

int main() {
    using compilerlib::compile;
    using compilerlib::OutputMode;

    auto text = compile({"-S", "-emit-llvm", "main.c"}, OutputMode::ToMemory);
    assert(text.success && text.llvmIR.find("@main(") != std::string::npos && text.llvmBitcode.empty());
    auto bits = compile({"-c", "-emit-llvm", "main.c"}, OutputMode::ToMemoryBitcode, true);
    assert(bits.success && bits.llvmBitcode.find("__coretrace_") != std::string::npos && bits.llvmIR.empty());
    auto missing = compile({"missing.c"});
    assert(!missing.success && missing.diagnostics.find("missing.c") != std::string::npos);
    assert(!compile({std::string("main.c\0pp", 9)}).success);
    assert(compile({"main.c"}, OutputMode::ToFile, true).success);
}
