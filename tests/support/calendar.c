/*
 * Answers questions about calendar.h, one to a line, in seconds since the epoch:
 *   next COUNT TIME EXPRESSION      previous COUNT TIME EXPRESSION
 *   local 0 TIME ZONE               instant 0 WALL_TIME ZONE
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zkr/calendar.h>

static int print_times(bool forwards, long count, int64_t at, const char *expression)
{
    zkr_cron *cron;
    int rc = zkr_cron_new(expression, NULL, &cron);
    while (!rc && count-- > 0) {
        at = forwards ? zkr_cron_next(cron, at) : zkr_cron_previous(cron, at - 1);
        printf("%" PRId64 " ", at / 1000);
    }
    zkr_cron_free(cron);
    return rc;
}

static int convert(bool to_local, int64_t at, const char *name)
{
    zkr_zone *zone;
    zkr_local_time time;
    int rc = strcmp(name, "host") == 0 ? zkr_zone_new_host(&zone) : zkr_zone_new(name, &zone);
    if (!rc)
        rc = zkr_zone_local(to_local ? zone : NULL, at, &time);
    if (!rc && to_local)
        printf("%d %d %d %d %d %d %d %d", time.year, time.month, time.day, time.hour, time.minute,
               time.second, time.weekday, time.offset_s);
    else if (!rc && !(rc = zkr_zone_instant(zone, &time, &at)))
        printf("%" PRId64, at / 1000);
    zkr_zone_free(zone);
    return rc;
}

int main(void)
{
    for (char line[2048], *rest; fgets(line, sizeof line, stdin);) {
        line[strcspn(line, "\n")] = '\0';
        long count = strtol(line + strcspn(line, " "), &rest, 10);
        int64_t at = strtoll(rest, &rest, 10) * 1000;
        rest += *rest == ' ';
        if (count ? print_times(*line == 'n', count, at, rest) : convert(*line == 'l', at, rest))
            printf("error: %s", zkr_last_error());
        putchar('\n');
    }
    return 0;
}
