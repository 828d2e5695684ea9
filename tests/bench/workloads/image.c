/* stb_image: PNG's inflate and filters, and JPEG's Huffman codes, transforms and upsampling. */
#include <string.h>

#include "driver.h"

#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#include <stb/stb_image.h>
#define STB_IMAGE_WRITE_IMPLEMENTATION
#include <stb/stb_image_write.h>

enum { WIDTH = 800, HEIGHT = 600, CHANNELS = 3, IMAGE_SIZE = WIDTH * HEIGHT * CHANNELS };
enum { JPEG_QUALITY = 85, PNG_ROUNDS = 14, JPEG_ROUNDS = 40 };

struct file {
    unsigned char *bytes;
    int size;
};

/* Gradients, edges and a little grain, as a photograph has. */
static unsigned char *make_picture(void) {
    unsigned char *pixels = allocate(IMAGE_SIZE), *next = pixels;
    uint32_t random = 1;
    for (int y = 0; y < HEIGHT; y++) {
        for (int x = 0; x < WIDTH; x++) {
            random = random * 1664525u + 1013904223u;
            int grain = random >> 29, ring = (x * x + y * y) / 4096 % 2, tile = (x / 50 + y / 40) % 3;
            *next++ = x * 160 / WIDTH + ring * 80 + grain;
            *next++ = y * 160 / HEIGHT + tile * 40 + grain;
            *next++ = (x + y) * 200 / (WIDTH + HEIGHT) + ring * tile * 20 + grain;
        }
    }
    return pixels;
}

static void append(void *context, void *bytes, int size) {
    struct file *file = context;
    REQUIRE(size <= IMAGE_SIZE - file->size);
    memcpy(file->bytes + file->size, bytes, size);
    file->size += size;
}

static unsigned char *decode(const struct file *file) {
    int width, height, channels;
    unsigned char *pixels =
        stbi_load_from_memory(file->bytes, file->size, &width, &height, &channels, CHANNELS);
    REQUIRE(pixels != NULL && width == WIDTH && height == HEIGHT);
    return pixels;
}

/* Decodes the file again and again, and expects the same pixels each time. */
static void decode_rounds(const struct file *file, int rounds, const unsigned char *expected) {
    for (int round = 0; round < rounds; round++) {
        unsigned char *pixels = decode(file);
        REQUIRE(memcmp(pixels, expected, IMAGE_SIZE) == 0);
        stbi_image_free(pixels);
    }
}

int main(void) {
    unsigned char *picture = make_picture();
    struct file png = {allocate(IMAGE_SIZE), 0}, jpeg = {allocate(IMAGE_SIZE), 0};
    REQUIRE(stbi_write_png_to_func(append, &png, WIDTH, HEIGHT, CHANNELS, picture, 0));
    REQUIRE(stbi_write_jpg_to_func(append, &jpeg, WIDTH, HEIGHT, CHANNELS, picture, JPEG_QUALITY));

    unsigned char *lossy = decode(&jpeg);
    decode_rounds(&png, PNG_ROUNDS, picture);
    decode_rounds(&jpeg, JPEG_ROUNDS, lossy);
    printf("PNG %d bytes, JPEG %d bytes, checksum %08x\n", png.size, jpeg.size,
           checksum(lossy, IMAGE_SIZE));

    stbi_image_free(lossy);
    free(jpeg.bytes);
    free(png.bytes);
    free(picture);
    return 0;
}
