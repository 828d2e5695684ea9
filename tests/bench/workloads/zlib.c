/* zlib: byte-wise loops over a few large buffers, with almost no allocation. */
#include <string.h>

#include "driver.h"
#include "zlib.h"

enum { TEXT_SIZE = 12 << 20, LEVEL = 6, UNPACK_ROUNDS = 4 };

int main(void) {
    uLongf packed_size = compressBound(TEXT_SIZE);
    Bytef *text = make_text(TEXT_SIZE);
    Bytef *packed = allocate(packed_size);
    Bytef *unpacked = allocate(TEXT_SIZE);

    REQUIRE(compress2(packed, &packed_size, text, TEXT_SIZE, LEVEL) == Z_OK);
    for (int round = 0; round < UNPACK_ROUNDS; round++) {
        uLongf unpacked_size = TEXT_SIZE;
        REQUIRE(uncompress(unpacked, &unpacked_size, packed, packed_size) == Z_OK);
        REQUIRE(unpacked_size == TEXT_SIZE);
    }
    REQUIRE(memcmp(text, unpacked, TEXT_SIZE) == 0);
    printf("%lu bytes, checksum %08x\n", packed_size, checksum(packed, packed_size));

    free(unpacked);
    free(packed);
    free(text);
    return 0;
}
