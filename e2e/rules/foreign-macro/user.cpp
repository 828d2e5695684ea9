#include "mock.h"

#define STUB(name) void name() {}

struct Base {
    virtual void one(), two(), three();
};

struct Mock : Base {
    MOCK(one)
    STUB(two)              // expect: missing-override
    EXPORTED void three(); // expect: missing-override
};
