#include "lib/util.h"
#include "recipes/schedule/cron.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define BLANKS " \t\r\n"
#define EVERY "@every"
#define SUNDAY_AGAIN 7

struct field {
    const char *name;
    int lowest, highest;
    const char *const *words; /* for the values from lowest on */
};

static const char *const months[] = {"january",  "february", "march",  "april",     "may",
                                     "june",     "july",     "august", "september", "october",
                                     "november", "december", NULL};
static const char *const weekdays[] = {"sunday",   "monday", "tuesday",  "wednesday",
                                       "thursday", "friday", "saturday", NULL};
static const struct field fields[ZKR__FIELDS] = {{"minute", 0, 59, NULL},
                                                 {"hour", 0, 23, NULL},
                                                 {"day of month", 1, 31, NULL},
                                                 {"month", 1, 12, months},
                                                 {"day of week", 0, SUNDAY_AGAIN, weekdays}};

/* -1 if there is none. Large numbers stop growing, far outside every range. */
static int take_number(const char **at)
{
    int value = -1;
    for (; **at >= '0' && **at <= '9'; ++*at)
        value = (int)zkr__min(zkr__max(value, 0) * 10 + (**at - '0'), 100000);
    return value;
}

static bool take_value(const char **at, const struct field *field, int *out)
{
    size_t length = strspn(*at, "abcdefghijklmnopqrstuvwxyz");
    for (int i = 0; length >= 3 && field->words && field->words[i]; i++) {
        if (strncmp(*at, field->words[i], length) == 0) {
            *at += length;
            *out = field->lowest + i;
            return true;
        }
    }
    *out = take_number(at);
    return *out >= field->lowest && *out <= field->highest;
}

/* One item of a list. Returns what is wrong with it, or NULL. */
static const char *take_item(const char **at, const struct field *field, uint64_t *values)
{
    bool weekly = field->words == weekdays;
    int first = field->lowest, last = field->highest - weekly, step = 1;
    if (**at == '*') {
        ++*at;
    } else if (!take_value(at, field, &first)) {
        return "has a bad value";
    } else if (**at == '-') {
        ++*at;
        if (!take_value(at, field, &last))
            return "has a bad end of a range";
        if (weekly && last == 0 && first > 0)
            last = SUNDAY_AGAIN;
        if (last < first)
            return "has a range that runs backwards, which needs two ranges with a comma between";
    } else if (**at != '/' || first > last) {
        last = first;
    }
    if (**at == '/') {
        ++*at;
        if ((step = take_number(at)) < 1)
            return "needs a step of 1 or more after '/'";
    }
    for (int value = 0; value < 64; value++)
        if (value >= first && value <= last && (value - first) % step == 0)
            *values |= UINT64_C(1) << (weekly ? value % SUNDAY_AGAIN : value);
    return **at && **at != ' ' && **at != ',' ? "has a stray character" : NULL;
}

static int parse_field(const char *text, const struct field *field, uint64_t *values)
{
    for (const char *at = text;; at++) {
        const char *problem = take_item(&at, field, values);
        if (problem)
            return zkr_fail(ZKR_EINVAL, "the %s '%.*s' %s; values are %d to %d%s", field->name,
                            (int)strcspn(text, " "), text, problem, field->lowest, field->highest,
                            field->words ? ", or names" : "");
        if (*at != ',')
            return ZKR_OK;
    }
}

static bool names_a_day(const zkr_cron *cron)
{
    bool found = cron->either_day;
    for (int month = 1; month <= 12; month++)
        found |= (cron->values[ZKR__MONTHS] >> month & 1) &&
                 (cron->values[ZKR__DAYS] & ((UINT64_C(2) << zkr__days_in_month(2000, month)) - 1));
    return found;
}

static int parse_fields(zkr_cron *cron, const char *text)
{
    size_t count = *text != '\0';
    for (const char *at = text; *at; at++)
        count += *at == ' ';
    if (count != ZKR__FIELDS)
        return zkr_fail(ZKR_EINVAL,
                        "the schedule '%s' has %zu field%s; it needs five (minute, hour, day of "
                        "month, month, day of week), or a word such as @daily or '@every 10s'",
                        text, count, count == 1 ? "" : "s");
    bool starred[ZKR__FIELDS];
    for (size_t i = 0; i < ZKR__FIELDS; i++) {
        text += *text == ' ';
        starred[i] = *text == '*';
        int rc = parse_field(text, &fields[i], &cron->values[i]);
        if (rc)
            return rc;
        text += strcspn(text, " ");
    }
    cron->either_day = !starred[ZKR__DAYS] && !starred[ZKR__WEEKDAYS];
    cron->frequent = starred[ZKR__MINUTES] || starred[ZKR__HOURS] ||
                     cron->values[ZKR__HOURS] == (UINT64_C(1) << 24) - 1;
    return names_a_day(cron)
               ? ZKR_OK
               : zkr_fail(ZKR_EINVAL, "'%s' never comes: none of those months has such a day",
                          cron->text);
}

static int parse_every(zkr_cron *cron, const char *duration)
{
    int rc = zkr_duration_parse(duration + (*duration == ' '), &cron->every_ms);
    if (rc)
        return zkr_fail(rc, EVERY ": %s", zkr_last_error());
    if (cron->every_ms == 0 || cron->every_ms % 1000)
        return zkr_fail(ZKR_EINVAL, "'%s' must be a whole number of seconds, 1s or more",
                        cron->text);
    zkr_zone_free(cron->zone); /* it plays no part, so hosts need not agree on it */
    cron->zone = NULL;
    return ZKR_OK;
}

static int parse_text(zkr_cron *cron)
{
    static const char *const shorthands[][2] = {
        {"@yearly", "0 0 1 1 *"}, {"@annually", "0 0 1 1 *"}, {"@monthly", "0 0 1 * *"},
        {"@weekly", "0 0 * * 0"}, {"@daily", "0 0 * * *"},    {"@midnight", "0 0 * * *"},
        {"@hourly", "0 * * * *"}};
    if (cron->text[0] != '@')
        return parse_fields(cron, cron->text);
    for (size_t i = 0; i < ZKR__COUNT(shorthands); i++)
        if (strcmp(cron->text, shorthands[i][0]) == 0)
            return parse_fields(cron, shorthands[i][1]);
    if (strncmp(cron->text, EVERY, strlen(EVERY)) == 0)
        return parse_every(cron, cron->text + strlen(EVERY));
    if (strcmp(cron->text, "@reboot") == 0)
        return zkr_fail(ZKR_EINVAL, "@reboot is an event on one host and no time that a fleet "
                                    "shares; leave it in that host's own crontab");
    return zkr_fail(ZKR_EINVAL,
                    "'%s' is no schedule; the words are @yearly, @annually, @monthly, @weekly, "
                    "@daily, @midnight, @hourly and '@every DURATION'",
                    cron->text);
}

static int take_zone(const char **at, const zkr_zone *fallback, zkr_zone **out)
{
    const char *name = *at + strspn(*at, BLANKS);
    if (strncasecmp(name, "CRON_TZ=", 8) != 0 && strncasecmp(name, "TZ=", 3) != 0) {
        *out = zkr__zone_retain(fallback);
        return ZKR_OK;
    }
    name += strcspn(name, "=") + 1;
    char copy[ZKR_CRON_MAX + 1];
    *at = name + strcspn(name, BLANKS);
    snprintf(copy, sizeof copy, "%.*s", (int)(*at - name), name);
    return zkr_zone_new(copy, out);
}

/* By hand, because tolower() follows the caller's locale. */
static void normalise(const char *text, char *out)
{
    for (text += strspn(text, BLANKS); *text;) {
        size_t blanks = strspn(text, BLANKS);
        text += blanks;
        if (!*text)
            break;
        if (blanks)
            *out++ = ' ';
        *out++ = (char)(*text >= 'A' && *text <= 'Z' ? *text - 'A' + 'a' : *text);
        text++;
    }
    *out = '\0';
}

int zkr_cron_new(const char *expression, const zkr_zone *zone, zkr_cron **out)
{
    if (out)
        *out = NULL;
    if (!expression || !out)
        return zkr__null_argument(__func__);
    if (strnlen(expression, ZKR_CRON_MAX + 1) > ZKR_CRON_MAX)
        return zkr_fail(ZKR_EINVAL, "the schedule is longer than %d bytes", ZKR_CRON_MAX);
    zkr_cron *cron = calloc(1, sizeof *cron);
    if (!cron)
        return zkr__no_memory();
    int rc = take_zone(&expression, zone, &cron->zone);
    if (!rc) {
        normalise(expression, cron->text);
        rc = parse_text(cron);
    }
    if (rc)
        zkr_cron_free(cron);
    else
        *out = cron;
    return rc;
}
