/* PCRE2 without its JIT: a backtracking matcher that keeps its frames in one heap block. */
#include "driver.h"
#include "pcre2.h"

enum { TEXT_SIZE = 1 << 20, LINE_LENGTH = 72, COMPILE_ROUNDS = 500 };

static const char *const patterns[] = {
    "\\b[a-m]\\w*[dhnt]\\b",
    "(?i)\\b(?:A[A-M]|C[N-Z]|E.E|[W-Z]{2})[a-z]+",
    "\\b(\\w)\\w*\\1\\b",
    "(?m)^(\\w+) .*? (\\w+)$",
    "(?<=[b-n] )\\w{3,5}(?= [^aeiou])",
    "(?:[a-f]\\w+\\s){2,}",
    "(*UTF)\\b\\p{Ll}{8,}\\b",
    "(?<first>q\\w+)\\s+(?<second>\\w+)",
};

static pcre2_code *compile(const char *pattern) {
    int error;
    PCRE2_SIZE offset;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, 0, &error, &offset, NULL);
    REQUIRE(code != NULL);
    return code;
}

static void search(const char *pattern, PCRE2_SPTR text) {
    pcre2_code *code = compile(pattern);
    pcre2_match_data *match = pcre2_match_data_create_from_pattern(code, NULL);
    REQUIRE(match != NULL);
    const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(match);
    size_t from = 0, count = 0, bytes = 0;
    uint32_t options = PCRE2_NO_UTF_CHECK;
    int status;
    while ((status = pcre2_match(code, text, TEXT_SIZE, from, options, match, NULL)) > 0) {
        count++;
        bytes += bounds[1] - bounds[0];
        from = bounds[1];
    }
    REQUIRE(status == PCRE2_ERROR_NOMATCH && count > 0);
    printf("%zu matches, %zu bytes\n", count, bytes);
    pcre2_match_data_free(match);
    pcre2_code_free(code);
}

int main(void) {
    unsigned char *text = make_text(TEXT_SIZE);
    for (size_t at = 0, line = 0; at < TEXT_SIZE; at++) {
        if (text[at] == ' ' && at - line >= LINE_LENGTH) {
            text[at] = '\n';
            line = at;
        }
    }
    for (size_t at = 0; at < sizeof patterns / sizeof *patterns; at++) {
        for (int round = 0; round < COMPILE_ROUNDS; round++)
            pcre2_code_free(compile(patterns[at]));
        search(patterns[at], text);
    }
    free(text);
    return 0;
}
