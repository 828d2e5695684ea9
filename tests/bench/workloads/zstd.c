/* zstd: word-wise matching through hash tables, which at the last setting outgrow every cache. */
#include <string.h>

#include "driver.h"
#include "zstd.h"

enum { TEXT_SIZE = 8 << 20, UNPACK_ROUNDS = 2 };

/* A hash table has 2 to the power of `hash_log` entries; 0 leaves that to the level. */
static const struct setting {
    int level, hash_log;
    size_t size;
} settings[] = {
    {1, 0, TEXT_SIZE},
    {3, 0, TEXT_SIZE},
    {7, 0, TEXT_SIZE / 4},
    {4, 23, TEXT_SIZE},
};

static size_t checked(size_t result) {
    REQUIRE(!ZSTD_isError(result));
    return result;
}

int main(void) {
    size_t capacity = ZSTD_compressBound(TEXT_SIZE);
    char *text = make_text(TEXT_SIZE);
    char *packed = allocate(capacity);
    char *unpacked = allocate(TEXT_SIZE);

    for (size_t at = 0; at < sizeof settings / sizeof *settings; at++) {
        struct setting setting = settings[at];
        ZSTD_CCtx *context = ZSTD_createCCtx();
        REQUIRE(context != NULL);
        checked(ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, setting.level));
        checked(ZSTD_CCtx_setParameter(context, ZSTD_c_hashLog, setting.hash_log));
        checked(ZSTD_CCtx_setParameter(context, ZSTD_c_windowLog, setting.hash_log));
        size_t size = checked(ZSTD_compress2(context, packed, capacity, text, setting.size));
        ZSTD_freeCCtx(context);

        for (int round = 0; round < UNPACK_ROUNDS; round++)
            REQUIRE(ZSTD_decompress(unpacked, setting.size, packed, size) == setting.size);
        REQUIRE(memcmp(text, unpacked, setting.size) == 0);
        printf("level %d: %zu bytes, checksum %08x\n", setting.level, size, checksum(packed, size));
    }

    free(unpacked);
    free(packed);
    free(text);
    return 0;
}
