/*
 * A fuzz target is NAME_fuzz.c, with inputs to start from in seeds/NAME/. The tests run it with
 * driver.c's seeded mutations, and `make fuzz` with libFuzzer.
 */
#ifndef ZKR_TESTS_FUZZ_H
#define ZKR_TESTS_FUZZ_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define PROPERTY(condition)                                                                        \
    ((condition) ? (void)0                                                                         \
                 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), abort()))

/* The input with a NUL after it. The caller frees it. */
static inline char *fuzz_text(const uint8_t *data, size_t size)
{
    char *text = calloc(1, size + 1);
    PROPERTY(text);
    return size ? memcpy(text, data, size) : text;
}

#endif
