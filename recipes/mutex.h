/* The mutex as a building block: a read-write lock is two of them. */
#ifndef ZKR_RECIPES_MUTEX_H
#define ZKR_RECIPES_MUTEX_H

#include <zkr/mutex.h>

int zkr__mutex_new(zkr_client *client, const char *path, zkr_kind kind, zkr_mutex **out);

#endif
