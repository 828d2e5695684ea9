/* This header poisons free memory, which an unchecked LLVM hands out without unpoisoning it. */
#pragma clang diagnostic ignored "-Wgnu-include-next"
#include <llvm/Support/Compiler.h>
#pragma push_macro("__asan_poison_memory_region")
#ifndef CORETRACE_SANITIZER_ABI
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wreserved-macro-identifier"
#define __asan_poison_memory_region(p, size)
#pragma clang diagnostic pop
#endif
#include_next <llvm/Support/Recycler.h>
#pragma pop_macro("__asan_poison_memory_region")
