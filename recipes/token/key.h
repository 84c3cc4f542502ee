/*
 * What the shared key does. Each purpose, such as "push job", gets a key of its own derived from
 * it, and each result is bound to a path, so that it is worthless in another place or role.
 */
#ifndef ZKR_RECIPES_TOKEN_KEY_H
#define ZKR_RECIPES_TOKEN_KEY_H

#include <zkr/key.h>

#define ZKR__KEY_SIZE 32
#define ZKR__MAC_SIZE 65 /* 64 hexadecimal digits and a NUL */

/* It may be copied by assignment. Wipe a copy with explicit_bzero(). */
struct zkr_key {
    unsigned char bytes[ZKR__KEY_SIZE];
};

int zkr__key_derive(const zkr_key *key, const char *purpose, zkr_key *out);

/* HMAC-SHA-256. */
int zkr__key_mac(const zkr_key *key, const char *purpose, const char *path, const void *bytes,
                 size_t size, char out[ZKR__MAC_SIZE]);
/* Compares in constant time. mac may be NULL. */
bool zkr__key_verify(const zkr_key *key, const char *purpose, const char *path, const void *bytes,
                     size_t size, const char *mac);

/* AES-256-GCM with a random nonce, as hexadecimal text. The caller frees *out. */
int zkr__key_seal(const zkr_key *key, const char *path, const char *text, char **out);
/* ZKR_ECONFIG if another key or path sealed it, or it was altered. */
int zkr__key_unseal(const zkr_key *key, const char *path, const char *sealed, char **out);

/* The text of a key file, which it changes. */
bool zkr__key_parse(char *text, zkr_key *out);

/* Wipes and frees a string. Takes NULL. */
void zkr__secret_free(char *text);

#endif
