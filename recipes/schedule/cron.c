/* The times that an expression names. */
#include "recipes/schedule/cron.h"
#include "lib/util.h"

#include <stdlib.h>
#include <string.h>

zkr_cron *zkr__cron_copy(const zkr_cron *cron)
{
    zkr_cron *copy = malloc(sizeof *copy);
    if (copy) {
        *copy = *cron;
        zkr__zone_retain(copy->zone);
    }
    return copy;
}

void zkr_cron_free(zkr_cron *cron)
{
    if (cron)
        zkr_zone_free(cron->zone);
    free(cron);
}

const char *zkr_cron_text(const zkr_cron *cron)
{
    return cron ? cron->text : "";
}

const zkr_zone *zkr_cron_zone(const zkr_cron *cron)
{
    return cron ? cron->zone : NULL;
}

bool zkr__cron_same(const zkr_cron *a, const zkr_cron *b)
{
    return a->every_ms == b->every_ms && a->either_day == b->either_day &&
           a->frequent == b->frequent && memcmp(a->values, b->values, sizeof a->values) == 0;
}

static bool has(const zkr_cron *cron, int field, int value)
{
    return cron->values[field] >> value & 1;
}

static bool day_matches(const zkr_cron *cron, const zkr_local_time *time)
{
    bool number = has(cron, ZKR__DAYS, time->day), name = has(cron, ZKR__WEEKDAYS, time->weekday);
    return cron->either_day ? number || name : number && name;
}

/* The first matching wall time that is not before wall; past the end of time if there is none. */
static int64_t match_from(const zkr_cron *cron, int64_t wall)
{
    wall += (ZKR__MINUTE_S - wall % ZKR__MINUTE_S) % ZKR__MINUTE_S;
    while (wall < ZKR__END_S + ZKR__OFFSET_MAX_S) {
        zkr_local_time time = zkr__civil_time(wall);
        int64_t hour = wall - time.minute * ZKR__MINUTE_S, day = hour - time.hour * ZKR__HOUR_S;
        uint64_t minutes = cron->values[ZKR__MINUTES] >> time.minute;
        if (!has(cron, ZKR__MONTHS, time.month))
            wall = day + (zkr__days_in_month(time.year, time.month) - time.day + 1) * ZKR__DAY_S;
        else if (!day_matches(cron, &time))
            wall = day + ZKR__DAY_S;
        else if (!has(cron, ZKR__HOURS, time.hour) || !minutes)
            wall = hour + ZKR__HOUR_S;
        else
            return wall + __builtin_ctzll(minutes) * ZKR__MINUTE_S;
    }
    return wall;
}

static int64_t frequent_from(const zkr_cron *cron, int64_t from)
{
    while (from < ZKR__END_S) {
        struct zkr__span span = zkr__zone_span(cron->zone, from);
        int64_t instant = match_from(cron, from + span.offset) - span.offset;
        if (instant < span.end)
            return instant;
        from = span.end;
    }
    return ZKR__END_S;
}

static int64_t fixed_from(const zkr_cron *cron, int64_t from)
{
    /* With the offset of a second earlier, to find the times that are skipped just now. */
    for (int64_t wall = from + zkr__zone_span(cron->zone, from - 1).offset;; wall++) {
        wall = match_from(cron, wall);
        int64_t instant = zkr__zone_reaches(cron->zone, wall);
        if (instant >= from)
            return instant;
    }
}

int64_t zkr_cron_next(const zkr_cron *cron, int64_t after_ms)
{
    if (!cron || after_ms >= ZKR__END_MS)
        return ZKR_NO_TIME;
    int64_t next, from = after_ms < 0 ? 0 : after_ms / 1000 + 1;
    if (cron->every_ms)
        next = (from * 1000 + cron->every_ms - 1) / cron->every_ms * cron->every_ms;
    else
        next = 1000 * (cron->frequent ? frequent_from(cron, from) : fixed_from(cron, from));
    return next < ZKR__END_MS ? next : ZKR_NO_TIME;
}

/* By bisection over zkr_cron_next(), so that the two cannot disagree. */
int64_t zkr_cron_previous(const zkr_cron *cron, int64_t not_after_ms)
{
    int64_t latest = ZKR_NO_TIME, end = zkr__min(not_after_ms, ZKR__END_MS);
    while (latest < end) {
        int64_t middle = latest + (end - latest) / 2, next = zkr_cron_next(cron, middle);
        if (next != ZKR_NO_TIME && next <= end)
            latest = next;
        else
            end = middle;
    }
    return latest;
}

int64_t zkr__cron_count(const zkr_cron *cron, int64_t after_ms, int64_t through_ms)
{
    int64_t count = 0, at = zkr_cron_next(cron, after_ms);
    if (cron->every_ms && at != ZKR_NO_TIME && at <= through_ms)
        return (through_ms - at) / cron->every_ms + 1;
    for (; at != ZKR_NO_TIME && at <= through_ms && count < ZKR__CRON_COUNT_MAX; count++)
        at = zkr_cron_next(cron, at);
    return count;
}
