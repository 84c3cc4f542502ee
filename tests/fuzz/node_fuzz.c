/* A contender's node: its name, and its data. */
#include "lib/queue.h"
#include "recipes/contenders.h"
#include "recipes/owner.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = fuzz_text(data, size), number[16];
    struct zkr__ticket ticket;
    if (zkr__ticket_parse(text, &ticket)) {
        snprintf(number, sizeof number, "%010d", (int)ticket.number);
        PROPERTY(ticket.number < INT32_MAX && strcmp(text + strlen(text) - 10, number) == 0);
        PROPERTY(zkr__queue_place((char *[]){text}, 1, text, ticket).present);
    }
    zkr_contender contender = {0};
    PROPERTY(zkr__owner_decode(&(zkr_data){.bytes = text, .size = size}, &contender) == ZKR_OK);
    zkr__contender_free(&contender);

    /* Any label that is accepted comes back unchanged. */
    char record[ZKR__OWNER_SIZE];
    if (zkr__label_check(text, "label") == ZKR_OK) {
        PROPERTY(zkr__owner_encode(text, 0, record) == ZKR_OK);
        PROPERTY(zkr__owner_decode(&(zkr_data){.bytes = record, .size = strlen(record)},
                                   &contender) == ZKR_OK);
        PROPERTY(strcmp(contender.label, text) == 0);
        zkr__contender_free(&contender);
    }
    free(text);
    return 0;
}
