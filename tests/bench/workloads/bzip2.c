/* bzip2: block sorting, with scattered indexing into large arrays. */
#include <string.h>

#include "bzlib.h"
#include "driver.h"

enum { TEXT_SIZE = 6 << 20, BLOCK_SIZE_100K = 9 };

int main(void) {
    unsigned packed_size = TEXT_SIZE;
    unsigned unpacked_size = TEXT_SIZE;
    char *text = make_text(TEXT_SIZE);
    char *packed = allocate(packed_size);
    char *unpacked = allocate(unpacked_size);

    REQUIRE(BZ2_bzBuffToBuffCompress(packed, &packed_size, text, TEXT_SIZE, BLOCK_SIZE_100K,
                                     /*verbosity=*/0, /*workFactor=*/0) == BZ_OK);
    REQUIRE(BZ2_bzBuffToBuffDecompress(unpacked, &unpacked_size, packed, packed_size,
                                       /*small=*/0, /*verbosity=*/0) == BZ_OK);
    REQUIRE(unpacked_size == TEXT_SIZE);
    REQUIRE(memcmp(text, unpacked, TEXT_SIZE) == 0);
    printf("%u bytes, checksum %08x\n", packed_size, checksum(packed, packed_size));

    free(unpacked);
    free(packed);
    free(text);
    return 0;
}
