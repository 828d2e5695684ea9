#pragma once

#ifdef __cplusplus
extern "C" {
#endif

/* The name in capitals, for the caller to free. */
char *label_of(const char *name);

/* Whether the two names get the same label. */
int labels_match(const char *one, const char *other);

#ifdef __cplusplus
}
#endif
