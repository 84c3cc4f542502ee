/* All of libzkr. */
#ifndef ZKR_H
#define ZKR_H

#include <zkr/cache.h>
#include <zkr/client.h>
#include <zkr/data.h>
#include <zkr/grant.h>
#include <zkr/latch.h>
#include <zkr/mutex.h>
#include <zkr/schedule.h>

#endif
