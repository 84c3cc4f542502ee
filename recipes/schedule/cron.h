/* The inside of a cron expression. */
#ifndef ZKR_SCHEDULE_CRON_H
#define ZKR_SCHEDULE_CRON_H

#include "recipes/schedule/zone.h"

/* Counting the times of five fields stops here, since it takes them one by one. */
#define ZKR__CRON_COUNT_MAX 1000000

enum { ZKR__MINUTES, ZKR__HOURS, ZKR__DAYS, ZKR__MONTHS, ZKR__WEEKDAYS, ZKR__FIELDS };

struct zkr_cron {
    int64_t every_ms;             /* 0 for five fields */
    uint64_t values[ZKR__FIELDS]; /* bit n stands for the value n */
    bool either_day;              /* a day matches by its number or by its weekday */
    bool frequent;                /* goes by what clocks show when they change */
    zkr_zone *zone;
    char text[ZKR_CRON_MAX + 1];
};

/* NULL without memory. */
zkr_cron *zkr__cron_copy(const zkr_cron *cron);
/* Whether they name the same times, however spelled, if they are read in one zone. */
bool zkr__cron_same(const zkr_cron *a, const zkr_cron *b);
/* The number of scheduled times after one instant and not after another. */
int64_t zkr__cron_count(const zkr_cron *cron, int64_t after_ms, int64_t through_ms);

#endif
