/* The names of contenders' nodes, and who blocks whom. Pure functions. */
#ifndef ZKR_LIB_QUEUE_H
#define ZKR_LIB_QUEUE_H

#include <zkr/grant.h>

/* Written into a lock node, this asks its holder to let go. */
#define ZKR__REVOKE "__REVOKE__"
/* Beside a latch's path: a node that names the leader who is asked to step down. */
#define ZKR__REVOKE_SUFFIX ".revoke"

/* Under a semaphore's path: the mutex that its clients pass, and the permits. */
#define ZKR__GATE "locks"
#define ZKR__LEASES "leases"

struct zkr__ticket {
    zkr_kind kind;
    int32_t number;
};

/* The text between a node's "_c_<uuid>-" and its number. */
const char *zkr__kind_marker(zkr_kind kind);
/* False for a child that is no contender, or whose number has overflowed. */
bool zkr__ticket_parse(const char *name, struct zkr__ticket *out);
bool zkr__kinds_exclude(zkr_kind a, zkr_kind b);
bool zkr__is_revocation(const char *data, size_t size);

struct zkr__place {
    bool present;           /* our own node is in the listing */
    size_t ahead;           /* earlier nodes that exclude us */
    const char *nearest[2]; /* the last two of them, or NULL */
    bool plain[2];          /* whether each is a plain mutex node */
};

struct zkr__place zkr__queue_place(char *const *names, size_t count, const char *own,
                                   struct zkr__ticket ticket);
/* The first name that starts with prefix, or NULL. */
const char *zkr__queue_find(char *const *names, size_t count, const char *prefix);
/* The contender with the lowest number, or NULL. */
const char *zkr__queue_head(char *const *names, size_t count);

#endif
