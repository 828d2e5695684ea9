// Compiles C and C++ from inside a C++11 program. Link libcoretrace_compiler.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "../coretrace_compiler.h"

namespace compilerlib {

enum class OutputMode {
    ToFile = CORETRACE_TO_FILE,
    ToMemory = CORETRACE_TO_IR,
    ToMemoryBitcode = CORETRACE_TO_BITCODE,
};

struct CompileResult {
    bool success;
    /// Errors and warnings, as clang prints them.
    std::string diagnostics;
    std::string llvmIR;
    std::string llvmBitcode;
};

/// Takes the arguments of `coretrace-cc`, without the program's name. Any thread may call it.
inline CompileResult compile(const std::vector<std::string> &args,
                             OutputMode mode = OutputMode::ToFile, bool instrument = false) {
    std::vector<const char *> argv;
    for (const std::string &arg : args) {
        if (arg.find('\0') != std::string::npos)
            return {false, "coretrace: error: an argument holds a NUL byte\n", {}, {}};
        argv.push_back(arg.c_str());
    }
    const std::unique_ptr<coretrace_compile_result, void (*)(coretrace_compile_result *)> done(
        coretrace_compile(static_cast<int>(argv.size()), argv.data(), static_cast<int>(mode),
                          instrument, nullptr),
        coretrace_compile_result_free);

    CompileResult result{done->success, {done->diagnostics, done->diagnostics_size}, {}, {}};
    (mode == OutputMode::ToMemoryBitcode ? result.llvmBitcode : result.llvmIR)
        .assign(done->output, done->output_size);
    return result;
}

} // namespace compilerlib
