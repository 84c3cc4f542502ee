/* CUnit cases that register themselves. A program runs the one that is named, or lists them. */
#ifndef ZKR_TESTS_SUITE_H
#define ZKR_TESTS_SUITE_H

#include "tests/support/clock.h"
#include "tests/support/names.h"
#include "tests/support/random.h"

#include <CUnit/CUnit.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define PATIENCE_MS 30000

void suite_add(const char *name, void (*run)(void));
/* Ends the program, so it can be used on any thread. */
_Noreturn void suite_fail(const char *file, int line, const char *what);
void suite_expect(int got, int wanted, const char *file, int line, const char *call);

#define TEST(name)                                                                                 \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void add_##name(void)                                      \
    {                                                                                              \
        suite_add(#name, name);                                                                    \
    }                                                                                              \
    static void name(void)

#define CHECK(condition) ((condition) ? (void)0 : suite_fail(__FILE__, __LINE__, #condition))
#define EXPECT(call, code) suite_expect(call, code, __FILE__, __LINE__, #call)
#define OK(call) EXPECT(call, ZKR_OK)
#define ERROR_SAYS(text)                                                                           \
    (strstr(zkr_last_error(), text) ? (void)0 : suite_fail(__FILE__, __LINE__, zkr_last_error()))

#define UNTIL(condition)                                                                           \
    for (double give_up = now_seconds() + PATIENCE_MS / 1000.0; !(condition); usleep(1000))        \
        if (now_seconds() > give_up)                                                               \
    suite_fail(__FILE__, __LINE__, "waited in vain for " #condition)

/* For integration tests: a client of the server in ZKR_HOSTS. options may be NULL. */
zkr_client *test_client(const zkr_options *options);
/* A path below this test's own. It lasts for the whole run. */
const char *test_path(const char *name);
size_t count_children(zkr_client *client, const char *path);

#endif
