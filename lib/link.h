/*
 * One ZooKeeper handle, and so one session. This is the seam at which the simulation puts its
 * model of the ensemble. The link reports, with the client locked and only while it is the
 * session's link, to zkr__session_*(), zkr__request_complete() and zkr__watch_fire().
 * Locks: the client is locked.
 */
#ifndef ZKR_LIB_LINK_H
#define ZKR_LIB_LINK_H

#include "lib/request.h"

struct zkr__link;

/* NULL if the system refuses. It goes on trying the addresses by itself. */
struct zkr__link *zkr__link_open(zkr_client *client, const char *addresses);
/* False if the handle is of no more use. */
bool zkr__link_send(struct zkr__link *link, struct zkr__request *request, const struct zkr__op *op);
/* Differs for each connection attempt; 0 between attempts. */
uint64_t zkr__link_attempt(struct zkr__link *link);
/* Breaks the present connection or attempt, so that the next server is tried. */
void zkr__link_drop(struct zkr__link *link);
void zkr__link_set_addresses(struct zkr__link *link, const char *addresses);
/* Closes the session too, if it is connected. Unlocks the client while it waits. */
void zkr__link_close(struct zkr__link *link);

#endif
