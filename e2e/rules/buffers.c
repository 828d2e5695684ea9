#include <stdio.h>
#include <string.h>

int chance(void);
void use(const void *);

int constants(void) {
    int four[4], grid[2][3], fixed = 4, varying = 4;
    struct { char name[4]; } person;
    four[3] = grid[1][2] = 0;
    use(&four[4]), use(four + 4);
    four[4] = 0; // expect: StackBufferOverflow
    grid[2][0] = 0; // expect: StackBufferOverflow
    person.name[sizeof person.name] = 0; // expect: StackBufferOverflow
    four[fixed] = 0; // expect: StackBufferOverflow
    *(four + 4) = 0; // expect: StackBufferOverflow
    if (chance()) varying = 0;
    if (varying < 4) four[varying] = 0;
    if (sizeof four > 64) four[16] = 0;
    return four[-1]; // expect: NegativeStackIndex
}

void loops(int limit) {
    int eight[8], i;
    for (i = 0; i < 8; i++) eight[i] = eight[7 - i];
    for (i = 0; i <= 8; i++) eight[i] = 0; // expect: StackBufferOverflow
    for (i = 8; i > 0; i--) eight[i] = 0; // expect: StackBufferOverflow
    for (int j = 0; j < 8; ++j) use(&eight[j + 1]);
    for (int j = 0; j < 8; ++j) eight[j] = eight[j - 1]; // expect: NegativeStackIndex
    for (int j = 0; j < 9; j += 3) eight[j] = 0;
    for (int j = 0; j < limit; j++) eight[j] = 0;
    for (int j = 0; j < 9; j++)
        if (j < 8) eight[j] = 0;
    for (int j = 0; j < 9; j++) {
        if (j == limit) break;
        eight[j] = 0;
    }
}

void writes(const char *text) {
    char four[4];
    struct { int first, second; } pair;
    memcpy(four, text, sizeof four);
    memcpy(four, text, 5); // expect: StackBufferOverflow
    memset(four + 2, 0, 3); // expect: StackBufferOverflow
    memset(&pair, 0, 2 * sizeof pair); // expect: StackBufferOverflow
    memset(&pair.first, 0, sizeof pair);
    snprintf(four, 8, "%s", text); // expect: StackBufferOverflow
    strcpy(four, "abc");
    strcpy(four, "abcd"); // expect: StackBufferOverflow
    strcpy(four, text);
}

static const char *remembered;

struct reader {
    const char *next;
};

char *returned(void) {
    char text[8], *cursor = text;
    if (chance()) return text; // expect: StackPointerEscape
    return cursor + 1; // expect: StackPointerEscape
}

static void remember(const char *text) { remembered = text; }

void stored(struct reader *reader, const char **out) {
    char text[8] = "";
    if (!reader->next) reader = NULL;
    *out = &text[1]; // expect: StackPointerEscape
    if (reader) reader->next = text; // expect: StackPointerEscape
    puts(text);
}

void stored_by_callee(void) {
    char text[8] = "";
    remember(text); // expect: StackPointerEscape
}

const char *borrowed(struct reader *reader, const char *given) {
    static char lasting[8];
    char text[8] = "";
    const char *earlier = remembered, *result = text;
    struct reader own;
    own.next = remembered = reader->next = text;
    use(&own);
    remembered = earlier;
    if (chance()) result = given;
    else result = lasting;
    return result;
}

void only_seem_to(struct reader *reader, struct reader *spare) {
    char table[256], four[4];
    struct reader own;
    for (int i = -1; i < 300; i++) table[(unsigned char)i] = 0;
    for (int i = 0; i < 4; i++)
        for (int j = i; j < 3; j++) four[i + 1] = 0;
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 3; j++) four[i + 1] = 0; // expect: StackBufferOverflow
    sprintf(four, "%%%%%%"), strcpy(four, "ab\0cdef");
    reader->next = four;
    memset(reader, 0, sizeof *reader);
    spare = &own;
    spare->next = four;
}

int reads_and_writes(void) {
    int four[4] = {0};
    four[-1] = 0; // expect: NegativeStackIndex
    return four[0] + four[4]; // expect: StackBufferOverflow
}
