// The two things that a plugin may ask of an LLVM whose version it does not know. They are declared
// by symbol, so that this file needs no LLVM's headers.

#pragma once

#include <cstdarg>
#include <cstdio>
#include <cstdlib>

namespace host {

// LLVM has had this since version 16.
__attribute__((weak)) void getVersion(unsigned *Major, unsigned *Minor,
                                      unsigned *Patch) __asm__("LLVMGetVersion");

// Removes clang's unfinished output. `report_fatal_error` would too, but clang then shows a stack
// dump and asks for a bug report.
__attribute__((weak)) void removeOutput() __asm__("_ZN4llvm3sys20RunInterruptHandlersEv");

// Zero before LLVM 16.
inline unsigned major() {
  unsigned Major = 0;
  if (getVersion)
    getVersion(&Major, nullptr, nullptr);
  return Major;
}

struct Name {
  char Text[32];
  explicit Name(unsigned Major) {
    std::snprintf(Text, sizeof Text, Major ? "LLVM %u" : "an LLVM older than 16", Major);
  }
};

[[noreturn]] __attribute__((format(printf, 1, 2))) inline void fail(const char *Format, ...) {
  char Message[8192];
  va_list Arguments;
  va_start(Arguments, Format);
  std::vsnprintf(Message, sizeof Message, Format, Arguments);
  va_end(Arguments);
  std::fprintf(stderr, "error: %s\n", Message);
  if (removeOutput)
    removeOutput();
  std::_Exit(1);
}

} // namespace host
