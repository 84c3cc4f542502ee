/* Jobs that run once for each scheduled time, on one of several hosts. */
#ifndef ZKR_SCHEDULE_H
#define ZKR_SCHEDULE_H

#include <zkr/calendar.h>

#endif
