/*
 * The secret key that the nodes of a fleet share (libzkr-jobs). It seals tokens and authenticates
 * records, because the connection to ZooKeeper has no TLS and znodes are open by default.
 */
#ifndef ZKR_KEY_H
#define ZKR_KEY_H

#include <zkr/base.h>

typedef struct zkr_key zkr_key;

/**
 * Write a new random key, as 64 hexadecimal digits, to a file of mode 0600.
 * @retval ZKR_EEXISTS  The file exists, and was left alone.
 */
ZKR_API int zkr_key_generate(const char *file);

/** Read a key file. ZKR_ECONFIG if it is missing or holds no key. Objects copy the key. */
ZKR_API int zkr_key_load(const char *file, zkr_key **out);

/** Wipes the key. NULL does nothing. */
ZKR_API void zkr_key_free(zkr_key *key);

#endif
