#define MOCK(name) void name() {}
#define EXPORTED __attribute__((visibility("default")))
