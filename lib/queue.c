#include "lib/queue.h"
#include "lib/util.h"

#include <string.h>

#define NUMBER_DIGITS 10

/* Ours come first, in the order of zkr_kind. Go's nodes end like Curator's. */
static const struct {
    const char *text;
    zkr_kind kind;
} markers[] = {
    {"lock-", ZKR_KIND_MUTEX},      {"__READ__", ZKR_KIND_READER}, {"__WRIT__", ZKR_KIND_WRITER},
    {"latch-", ZKR_KIND_LATCH},     {"lease-", ZKR_KIND_PERMIT},   {"__lock__", ZKR_KIND_MUTEX},
    {"__rlock__", ZKR_KIND_READER}, /* kazoo */
};

const char *zkr__kind_marker(zkr_kind kind)
{
    return markers[kind].text;
}

bool zkr__ticket_parse(const char *name, struct zkr__ticket *out)
{
    size_t length = strlen(name);
    if (length <= NUMBER_DIGITS)
        return false;
    size_t stem = length - NUMBER_DIGITS;
    int64_t number = 0;
    for (size_t i = stem; i < length; i++) {
        if (name[i] < '0' || name[i] > '9')
            return false;
        number = number * 10 + (name[i] - '0');
    }
    /* The server's counter sticks at the maximum, so that number gives no order. */
    for (size_t i = 0; i < ZKR__COUNT(markers) && number < INT32_MAX; i++) {
        size_t size = strlen(markers[i].text);
        if (size <= stem && memcmp(name + stem - size, markers[i].text, size) == 0) {
            *out = (struct zkr__ticket){markers[i].kind, (int32_t)number};
            return true;
        }
    }
    return false;
}

bool zkr__kinds_exclude(zkr_kind a, zkr_kind b)
{
    return a != b || (a != ZKR_KIND_READER && a != ZKR_KIND_PERMIT);
}

bool zkr__is_revocation(const char *data, size_t size)
{
    return size == sizeof ZKR__REVOKE - 1 && memcmp(data, ZKR__REVOKE, size) == 0;
}

struct zkr__place zkr__queue_place(char *const *names, size_t count, const char *own,
                                   struct zkr__ticket ticket)
{
    struct zkr__place place = {0};
    int32_t numbers[2] = {-1, -1};
    for (size_t i = 0; i < count; i++) {
        struct zkr__ticket other;
        if (!zkr__ticket_parse(names[i], &other))
            continue;
        /* An equal number is our own node, or the writer that we were downgraded from. */
        place.present |= other.number == ticket.number && strcmp(names[i], own) == 0;
        if (other.number >= ticket.number || !zkr__kinds_exclude(ticket.kind, other.kind))
            continue;
        place.ahead++;
        if (other.number <= numbers[1])
            continue;
        size_t slot = other.number > numbers[0] ? 0 : 1;
        numbers[1] = numbers[0];
        place.nearest[1] = place.nearest[0];
        place.plain[1] = place.plain[0];
        numbers[slot] = other.number;
        place.nearest[slot] = names[i];
        place.plain[slot] = other.kind == ZKR_KIND_MUTEX;
    }
    return place;
}

const char *zkr__queue_find(char *const *names, size_t count, const char *prefix)
{
    size_t length = strlen(prefix);
    for (size_t i = 0; i < count; i++)
        if (strncmp(names[i], prefix, length) == 0)
            return names[i];
    return NULL;
}

const char *zkr__queue_head(char *const *names, size_t count)
{
    const char *head = NULL;
    struct zkr__ticket ticket;
    int32_t lowest = INT32_MAX;
    for (size_t i = 0; i < count; i++)
        if (zkr__ticket_parse(names[i], &ticket) && ticket.number < lowest) {
            head = names[i];
            lowest = ticket.number;
        }
    return head;
}
