/* Abseil defines this attribute only with the macro that the wrapper of config.h removes. */
#pragma clang diagnostic ignored "-Wgnu-include-next"
#include_next <absl/base/attributes.h>
#undef ABSL_ATTRIBUTE_NO_SANITIZE_ADDRESS
#define ABSL_ATTRIBUTE_NO_SANITIZE_ADDRESS __attribute__((no_sanitize_address))
