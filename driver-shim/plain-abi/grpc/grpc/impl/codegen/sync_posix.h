/* With this macro, gpr_mu and gpr_cv gain a member. */
#pragma clang diagnostic ignored "-Wgnu-include-next"
#include <grpc/support/port_platform.h>
#pragma push_macro("GRPC_ASAN_ENABLED")
#ifndef CORETRACE_SANITIZER_ABI
#undef GRPC_ASAN_ENABLED
#endif
#include_next <grpc/impl/codegen/sync_posix.h>
#pragma pop_macro("GRPC_ASAN_ENABLED")
