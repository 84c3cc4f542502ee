#include "recipes/token/key.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NONCE_SIZE 12
#define TAG_SIZE 16
#define FILE_SIZE_MAX 256
#define BOM "\xef\xbb\xbf"
#define BLANKS " \t\r\n"

static int crypto_failed(void)
{
    return zkr_fail(ZKR_ESYSTEM, "libcrypto failed; it may be out of memory or randomness");
}

static bool to_hex(const unsigned char *bytes, size_t size, char *out)
{
    return OPENSSL_buf2hexstr_ex(out, 2 * size + 1, NULL, bytes, size, '\0');
}

void zkr__secret_free(char *text)
{
    if (text)
        explicit_bzero(text, strlen(text));
    free(text);
}

int zkr_key_generate(const char *file)
{
    zkr_key key;
    char text[2 * ZKR__KEY_SIZE + 1];
    if (!file)
        return zkr_fail(ZKR_EINVAL, "%s: the file is NULL", __func__);
    if (RAND_priv_bytes(key.bytes, ZKR__KEY_SIZE) != 1 || !to_hex(key.bytes, ZKR__KEY_SIZE, text))
        return crypto_failed();
    text[sizeof text - 1] = '\n';
    int rc = ZKR_OK, fd = open(file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 && errno == EEXIST)
        rc = zkr_fail(ZKR_EEXISTS, "%s exists, and a key is never overwritten; name a new file",
                      file);
    else if (fd < 0 || write(fd, text, sizeof text) != (ssize_t)sizeof text || fsync(fd) != 0)
        rc = zkr_fail(ZKR_ESYSTEM, "cannot write %s: %s", file, strerror(errno));
    if (fd >= 0)
        close(fd);
    if (fd >= 0 && rc)
        unlink(file);
    explicit_bzero(&key, sizeof key);
    explicit_bzero(text, sizeof text);
    return rc;
}

bool zkr__key_parse(char *text, zkr_key *out)
{
    text += strncmp(text, BOM, strlen(BOM)) == 0 ? strlen(BOM) : 0;
    text += strspn(text, BLANKS);
    size_t length = strspn(text, "0123456789abcdefABCDEF");
    if (length != 2 * sizeof out->bytes || text[length + strspn(text + length, BLANKS)])
        return false;
    text[length] = '\0';
    return OPENSSL_hexstr2buf_ex(out->bytes, sizeof out->bytes, NULL, text, '\0');
}

int zkr_key_load(const char *file, zkr_key **out)
{
    if (out)
        *out = NULL;
    if (!file || !out)
        return zkr_fail(ZKR_EINVAL, "%s: a required argument is NULL", __func__);
    FILE *stream = fopen(file, "re");
    if (!stream)
        return zkr_fail(ZKR_ECONFIG,
                        "cannot read the key file %s: %s; copy it from another node, or make the "
                        "fleet's first with 'zkr-token keygen'",
                        file, strerror(errno));
    char text[FILE_SIZE_MAX + 1] = "";
    size_t size = fread(text, 1, FILE_SIZE_MAX, stream);
    fclose(stream);
    zkr_key *key = malloc(sizeof *key);
    bool valid = key && size < FILE_SIZE_MAX && zkr__key_parse(text, key);
    explicit_bzero(text, sizeof text);
    if (!key)
        return zkr_fail(ZKR_ENOMEM, "out of memory");
    if (!valid) {
        zkr_key_free(key);
        return zkr_fail(ZKR_ECONFIG,
                        "%s is no key file: it must be 64 hexadecimal digits in ASCII or UTF-8, as "
                        "'zkr-token keygen' writes them",
                        file);
    }
    *out = key;
    return ZKR_OK;
}

void zkr_key_free(zkr_key *key)
{
    if (key)
        explicit_bzero(key, sizeof *key);
    free(key);
}

static int hmac(const zkr_key *key, const void *bytes, size_t size, zkr_key *out)
{
    return HMAC(EVP_sha256(), key->bytes, ZKR__KEY_SIZE, bytes, size, out->bytes, NULL)
               ? ZKR_OK
               : crypto_failed();
}

int zkr__key_derive(const zkr_key *key, const char *purpose, zkr_key *out)
{
    return hmac(key, purpose, strlen(purpose), out);
}

int zkr__key_mac(const zkr_key *key, const char *purpose, const char *path, const void *bytes,
                 size_t size, char out[ZKR__MAC_SIZE])
{
    zkr_key chain[3];
    int rc = zkr__key_derive(key, purpose, &chain[0]);
    if (!rc && !(rc = zkr__key_derive(&chain[0], path, &chain[1])))
        rc = hmac(&chain[1], bytes, size, &chain[2]);
    if (!rc && !to_hex(chain[2].bytes, ZKR__KEY_SIZE, out))
        rc = crypto_failed();
    explicit_bzero(chain, sizeof chain);
    return rc;
}

bool zkr__key_verify(const zkr_key *key, const char *purpose, const char *path, const void *bytes,
                     size_t size, const char *mac)
{
    char right[ZKR__MAC_SIZE];
    return mac && strlen(mac) == sizeof right - 1 &&
           zkr__key_mac(key, purpose, path, bytes, size, right) == ZKR_OK &&
           CRYPTO_memcmp(mac, right, sizeof right) == 0;
}

/* box is the nonce, size bytes that are changed in place, and the tag. */
static bool run_cipher(const zkr_key *key, const char *path, unsigned char *box, size_t size,
                       bool sealing)
{
    zkr_key derived;
    unsigned char *body = box + NONCE_SIZE, *tag = body + size;
    int length;
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    bool done =
        cipher && zkr__key_derive(key, "token seal", &derived) == ZKR_OK &&
        EVP_CipherInit_ex(cipher, EVP_aes_256_gcm(), NULL, derived.bytes, box, sealing) &&
        EVP_CipherUpdate(cipher, NULL, &length, (const unsigned char *)path, (int)strlen(path)) &&
        EVP_CipherUpdate(cipher, body, &length, body, (int)size) &&
        (sealing || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_SET_TAG, TAG_SIZE, tag) > 0) &&
        EVP_CipherFinal_ex(cipher, tag, &length) &&
        (!sealing || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_GET_TAG, TAG_SIZE, tag) > 0);
    EVP_CIPHER_CTX_free(cipher);
    explicit_bzero(&derived, sizeof derived);
    return done;
}

int zkr__key_seal(const zkr_key *key, const char *path, const char *text, char **out)
{
    size_t size = strlen(text), box_size = NONCE_SIZE + size + TAG_SIZE;
    unsigned char *box = OPENSSL_malloc(box_size);
    *out = malloc(2 * box_size + 1);
    if (box)
        memcpy(box + NONCE_SIZE, text, size + 1);
    bool done = box && *out && RAND_bytes(box, NONCE_SIZE) == 1 &&
                run_cipher(key, path, box, size, true) && to_hex(box, box_size, *out);
    OPENSSL_clear_free(box, box_size);
    if (done)
        return ZKR_OK;
    free(*out);
    *out = NULL;
    return crypto_failed();
}

int zkr__key_unseal(const zkr_key *key, const char *path, const char *sealed, char **out)
{
    size_t room = strlen(sealed) / 2 + 1, size = 0;
    unsigned char *box = OPENSSL_malloc(room);
    bool done = box && OPENSSL_hexstr2buf_ex(box, room, &size, sealed, '\0') &&
                size >= NONCE_SIZE + TAG_SIZE &&
                run_cipher(key, path, box, size - NONCE_SIZE - TAG_SIZE, false);
    *out = done ? strndup((char *)box + NONCE_SIZE, size - NONCE_SIZE - TAG_SIZE) : NULL;
    OPENSSL_clear_free(box, room);
    if (!done)
        return zkr_fail(ZKR_ECONFIG,
                        "%s was sealed with another key, or was altered; give every node the same "
                        "key file",
                        path);
    return *out ? ZKR_OK : zkr_fail(ZKR_ENOMEM, "out of memory");
}
