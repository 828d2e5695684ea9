/* With this macro, hash tables, B-trees and FixedArray gain members, and Cord poisons itself.
   Recent versions of Protocol Buffers follow it too. */
#pragma clang diagnostic ignored "-Wgnu-include-next"
#include_next <absl/base/config.h>
#ifndef CORETRACE_SANITIZER_ABI
#undef ABSL_HAVE_ADDRESS_SANITIZER
#endif
