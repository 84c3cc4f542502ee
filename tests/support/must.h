#ifndef ZKR_TESTS_MUST_H
#define ZKR_TESTS_MUST_H

#include <stdio.h>
#include <unistd.h>
#include <zkr/base.h>

/* Ends a helper program, from any thread, unless rc is ZKR_OK. */
static inline void must(int rc)
{
    if (rc == ZKR_OK)
        return;
    fprintf(stderr, "%s: %s\n", zkr_strerror(rc), zkr_last_error());
    _exit(1);
}

#endif
