#include "tools/zkr/crontab.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define BLANKS " \t"
#define BOM "\xef\xbb\xbf"
#define NAME_COMMENT "zkr-name:"

struct parser {
    struct crontab *crontab;
    const zkr_zone *host_zone;
    zkr_zone *zone;            /* of CRON_TZ */
    struct crontab_entry next; /* what the lines so far have set for the next entry */
};

static char *skip_blanks(char *text)
{
    return text + strspn(text, BLANKS);
}

static char *trim(char *text)
{
    text = skip_blanks(text);
    for (char *end = text + strlen(text); end > text && strchr(BLANKS, end[-1]);)
        *--end = '\0';
    return text;
}

static char *unquote(char *text)
{
    size_t length = strlen(text);
    if (length < 2 || !strchr("\"'", *text) || text[length - 1] != *text)
        return text;
    text[length - 1] = '\0';
    return text + 1;
}

/* An empty value goes back to the default, here and below. */
static int set_number(const char *value, int lowest, int highest, int *out)
{
    char *end;
    long number = strtol(value, &end, 10);
    if (*value && (*end || number < lowest || number > highest))
        return zkr_fail(ZKR_EINVAL, "'%.40s' is not a whole number from %d to %d", value, lowest,
                        highest);
    *out = (int)number;
    return ZKR_OK;
}

static int set_duration(const char *value, int64_t *ms)
{
    *ms = 0;
    int rc = *value ? zkr_duration_parse(value, ms) : ZKR_OK;
    return !rc && *value && !*ms ? zkr_fail(ZKR_EINVAL, "it must be more than zero") : rc;
}

static int set_policy(struct crontab_entry *next, const char *name, const char *value)
{
    zkr_policy *policy = &next->policy;
    if (strcmp(name, "ZKR_OVERLAP") == 0) {
        policy->overlap = strcasecmp(value, "queue") == 0 ? ZKR_OVERLAP_QUEUE : ZKR_OVERLAP_SKIP;
        if (policy->overlap == ZKR_OVERLAP_SKIP && *value && strcasecmp(value, "skip") != 0)
            return zkr_fail(ZKR_EINVAL, "'%.40s' is neither skip nor queue", value);
    } else if (strcmp(name, "ZKR_CATCH_UP") == 0) {
        int rc = set_number(value, 0, ZKR_CATCH_UPS_MAX, &policy->catch_ups);
        if (*value && !policy->catch_ups)
            policy->catch_ups = ZKR_NO_CATCH_UP;
        return rc;
    } else if (strcmp(name, "ZKR_DEADLINE") == 0) {
        int rc = set_duration(value, &policy->deadline_ms);
        return !rc && *value && policy->deadline_ms < 1000
                   ? zkr_fail(ZKR_EINVAL, "it must be 1s or more")
                   : rc;
    } else if (strcmp(name, "ZKR_RETRIES") == 0) {
        return set_number(value, 0, ZKR_RETRIES_MAX, &policy->retries);
    } else if (strcmp(name, "ZKR_KEEP") == 0) {
        return set_number(value, ZKR_KEEP_MIN, ZKR_KEEP_MAX, &policy->keep);
    } else if (strcmp(name, "ZKR_MAX_RUNTIME") == 0) {
        return set_duration(value, &next->max_runtime_ms);
    }
    return ZKR_OK;
}

static int take_variable(struct parser *parser, const char *name, const char *value)
{
    struct crontab *crontab = parser->crontab;
    if (crontab->variable_count == CRONTAB_VARIABLES_MAX)
        return zkr_fail(ZKR_ELIMIT, "there are more than %d variables", CRONTAB_VARIABLES_MAX);
    char *variable;
    if (asprintf(&variable, "%s=%s", name, value) < 0)
        return zkr_fail(ZKR_ENOMEM, "out of memory");
    crontab->variables[crontab->variable_count++] = variable;
    int rc = set_policy(&parser->next, name, value);
    if (strcmp(name, "SHELL") == 0) {
        parser->next.shell = *value ? value : NULL;
    } else if (strcmp(name, "HOME") == 0) {
        parser->next.home = *value ? value : NULL;
    } else if (strcmp(name, "MAILTO") == 0) {
        crontab->wants_mail |= *value != '\0';
    } else if (strcasecmp(name, "CRON_TZ") == 0) {
        zkr_zone_free(parser->zone);
        parser->zone = NULL;
        rc = *value ? zkr_zone_new(value, &parser->zone) : ZKR_OK;
    }
    return rc ? zkr_fail(rc, "%s: %s", name, zkr_last_error()) : ZKR_OK;
}

/* The first '%' ends the command, and the rest is its input, where each further one ends a line. */
static int split_input(struct crontab_entry *entry, const char *text)
{
    char *out = entry->command = calloc(1, strlen(text) + 2);
    if (!out)
        return zkr_fail(ZKR_ENOMEM, "out of memory");
    for (; *text; text++) {
        if (*text == '\\' && text[1]) {
            if (*++text != '%')
                *out++ = '\\';
            *out++ = *text;
        } else if (*text != '%') {
            *out++ = *text;
        } else if (entry->input) {
            *out++ = '\n';
        } else {
            *out++ = '\0';
            entry->input = out;
        }
    }
    if (entry->input && *entry->input && entry->input[strlen(entry->input) - 1] != '\n')
        *out = '\n';
    return *entry->command ? ZKR_OK : zkr_fail(ZKR_EINVAL, "no command follows the schedule");
}

static int take_entry(struct parser *parser, char *line)
{
    struct crontab *crontab = parser->crontab;
    if (crontab->count == ZKR_JOBS_MAX)
        return zkr_fail(ZKR_ELIMIT, "there are more than %d entries", ZKR_JOBS_MAX);
    char *end = line;
    int words = *line != '@' ? 5 : strncasecmp(line, "@every", 6) == 0 ? 2 : 1;
    while (words--) {
        end = skip_blanks(end);
        end += strcspn(end, BLANKS);
    }
    const char *command = skip_blanks(end);
    *end = '\0';
    struct crontab_entry *entry = &crontab->entries[crontab->count++];
    *entry = parser->next;
    entry->variables = crontab->variable_count;
    parser->next.named = false;
    int rc = zkr_cron_new(line, parser->zone ? parser->zone : parser->host_zone, &entry->cron);
    return rc ? rc : split_input(entry, command);
}

static int take_comment(struct parser *parser, char *text)
{
    /* A name must not pass on to another entry when its own is commented out. */
    parser->next.named = false;
    if (strncasecmp(text, NAME_COMMENT, strlen(NAME_COMMENT)) != 0)
        return ZKR_OK;
    const char *name = skip_blanks(text + strlen(NAME_COMMENT));
    int rc = zkr_job_name_check(name);
    for (size_t i = 0; i < parser->crontab->count && !rc; i++) {
        const struct crontab_entry *other = &parser->crontab->entries[i];
        if (other->named && strcmp(other->name, name) == 0)
            rc = zkr_fail(ZKR_EINVAL, "the entry on line %zu is named %s too", other->line, name);
    }
    snprintf(parser->next.name, sizeof parser->next.name, "%s", name);
    parser->next.named = true;
    return rc;
}

static int take_line(struct parser *parser, char *line)
{
    if (strlen(line) > CRONTAB_LINE_MAX)
        return zkr_fail(ZKR_ELIMIT, "the line is longer than %d bytes", CRONTAB_LINE_MAX);
    line = trim(line);
    if (*line == '#')
        return take_comment(parser, skip_blanks(line + 1));
    char *name_end = line + strcspn(line, BLANKS "="), *sign = skip_blanks(name_end);
    if (*line && (*sign != '=' || name_end == line))
        return take_entry(parser, line);
    if (!*line)
        return ZKR_OK;
    *name_end = '\0';
    return take_variable(parser, unquote(line), unquote(skip_blanks(sign + 1)));
}

static int take_lines(struct parser *parser, char *text, size_t size)
{
    if (strlen(text) != size)
        return zkr_fail(ZKR_EINVAL, "the file holds NUL bytes, as UTF-16 does; save it as UTF-8");
    if (strncmp(text, BOM, strlen(BOM)) == 0)
        text += strlen(BOM);
    for (; *text; parser->next.line++) {
        char *line = text, *end = line + strcspn(line, "\r\n");
        text = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
        *end = '\0';
        int rc = take_line(parser, line);
        if (rc)
            return rc;
    }
    return ZKR_OK;
}

int crontab_parse(const char *file, char *text, size_t size, const zkr_zone *host_zone,
                  struct crontab **out)
{
    struct crontab *crontab = *out = calloc(1, sizeof *crontab);
    if (!crontab) {
        free(text);
        return zkr_fail(ZKR_ENOMEM, "out of memory");
    }
    crontab->references = 1;
    crontab->text = text;
    struct parser parser = {crontab, host_zone, NULL, {.crontab = crontab, .line = 1}};
    int rc = take_lines(&parser, text, size);
    zkr_zone_free(parser.zone);
    if (!rc) {
        crontab_name_entries(crontab);
        return ZKR_OK;
    }
    crontab_release(crontab);
    *out = NULL;
    return zkr_fail(ZKR_ECONFIG, "%s:%zu: %s", file, parser.next.line, zkr_last_error());
}

int crontab_read(const char *file, struct crontab **out)
{
    *out = NULL;
    FILE *stream = fopen(file, "re");
    if (!stream)
        return zkr_fail(ZKR_ECONFIG, "cannot read the crontab %s: %s", file, strerror(errno));
    zkr_zone *zone;
    zkr_data data;
    int rc = zkr_zone_new_host(&zone);
    if (rc)
        zkr_fail(rc, "this host's zone (TZ or /etc/localtime): %s", zkr_last_error());
    if (!rc && !(rc = cli_read_all(stream, file, CRONTAB_SIZE_MAX, &data)))
        rc = crontab_parse(file, data.bytes, data.size, zone, out);
    zkr_zone_free(zone);
    fclose(stream);
    return rc ? ZKR_ECONFIG : ZKR_OK;
}

void crontab_release(struct crontab *crontab)
{
    if (!crontab || --crontab->references)
        return;
    for (size_t i = 0; i < crontab->count; i++) {
        zkr_cron_free(crontab->entries[i].cron);
        free(crontab->entries[i].command);
    }
    for (size_t i = 0; i < crontab->variable_count; i++)
        free(crontab->variables[i]);
    free(crontab->text);
    free(crontab);
}
