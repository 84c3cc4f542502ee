#include "tests/fuzz/fuzz.h"

#include <zkr/base.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = fuzz_text(data, size), *unit;
    int64_t ms;
    if (zkr_duration_parse(text, &ms) == ZKR_OK) {
        /* It agrees with floating point, up to the rounding. */
        long double exact = strtold(text, &unit);
        unit += strspn(unit, " ");
        int letter = *unit | 0x20;
        exact *= *unit && unit[1] ? 1
                 : letter == 'm'  ? 60000
                 : letter == 'h'  ? 3600000
                 : letter == 'd'  ? 86400000
                                  : 1000;
        PROPERTY(ms >= exact - 0.001L && ms <= exact + 1.001L);
    }
    free(text);
    return 0;
}
