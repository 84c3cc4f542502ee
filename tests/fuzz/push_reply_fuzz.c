/* Whatever a provider answers, a device is dead only on its word, and a reason is a short text. */
#include "tests/fuzz/fuzz.h"

#include <zkr/push.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const kinds[] = {"apns", "huawei", "fcm", "webhook"};
    static const int statuses[] = {200, 302, 400, 401, 403, 404, 410, 413, 429, 500, 503};
    static const zkr_push_message messages[] = {{"1", "a", "aa"}, {"2", "b", "bb"}};
    const zkr_push_batch batch = {.messages = messages, .count = 2, .payload = "{}", .fixed = true};
    int status = statuses[size % (sizeof statuses / sizeof *statuses)];
    char *body = fuzz_text(data, size);
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        zkr_push_outcome outcome = {0};
        zkr_push_driver_find(kinds[i])->judge(&batch, status, body, &outcome);
        PROPERTY(outcome.verdict <= ZKR_VERDICT_FAIL_JOB && !outcome.dead[2]);
        PROPERTY(outcome.verdict != ZKR_VERDICT_DEAD || status == 410 ||
                 strcasestr(body, "Unregistered") || strstr(body, "ExpiredToken") ||
                 strchr(body, '\\'));
        PROPERTY(strlen(outcome.reason) < 80 && !strpbrk(outcome.reason, "\"\n\033"));
    }
    free(body);
    return 0;
}
