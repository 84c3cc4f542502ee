/* The verbs of the actor. Each line of its input is "verb path number word". */
#ifndef ZKR_TESTS_ACTOR_H
#define ZKR_TESTS_ACTOR_H

#include <zkr/zkr.h>

struct call {
    zkr_client *client;
    const char *path;
    int64_t number;
    const char *word;
    int64_t value; /* the result */
};

void actor_verb(const char *name, int (*run)(struct call *call));

#define VERB(name)                                                                                 \
    static int verb_##name(struct call *call);                                                     \
    __attribute__((constructor)) static void add_##name(void)                                      \
    {                                                                                              \
        actor_verb(#name, verb_##name);                                                            \
    }                                                                                              \
    static int verb_##name(struct call *call)

/* Where the object of this kind and path is kept; NULL until the caller makes it. */
void **actor_slot(const char *kind, const char *path, void (*dispose)(void *object));
void actor_report(const char *event, int64_t value);
void actor_on_event(void *context, zkr_event event, int64_t fence);
/* Polls until held() is false. The value is the last moment, in microseconds, that it was true. */
int actor_work(struct call *call, bool (*held)(void *object), void *object);

#endif
