/* With this macro, the parser's tokens change their layout and arenas poison their free space. */
#pragma clang diagnostic ignored "-Wgnu-include-next"
#include_next <google/protobuf/port_def.inc>
#ifndef CORETRACE_SANITIZER_ABI
#undef PROTOBUF_ASAN
#endif
