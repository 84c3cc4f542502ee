#ifndef ZKR_TESTS_RANDOM_H
#define ZKR_TESTS_RANDOM_H

#include <stdint.h>

/* SplitMix64: any state, zero too, is a good seed. */
static inline uint32_t random_below(uint64_t *state, uint32_t bound)
{
    uint64_t z = *state += UINT64_C(0x9e3779b97f4a7c15);
    z = (z ^ (z >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ (z >> 27)) * UINT64_C(0x94d049bb133111eb);
    return (uint32_t)((z ^ (z >> 31)) % bound);
}

#endif
