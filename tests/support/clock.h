#ifndef ZKR_TESTS_CLOCK_H
#define ZKR_TESTS_CLOCK_H

#include <time.h>

/* The lease's clock, which all processes of this machine share. */
static inline double now_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

#endif
