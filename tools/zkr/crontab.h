/* A user's crontab, as crontab(5) has it. */
#ifndef ZKR_TOOLS_CRONTAB_H
#define ZKR_TOOLS_CRONTAB_H

#include "tools/common/cli.h"

#include <stdatomic.h>

#define CRONTAB_SIZE_MAX 1048576
#define CRONTAB_LINE_MAX 65536
#define CRONTAB_VARIABLES_MAX 1000

struct crontab_entry {
    struct crontab *crontab;
    size_t line;
    char name[ZKR_JOB_NAME_MAX + 1];
    bool named; /* by a comment */
    zkr_cron *cron;
    zkr_policy policy;
    int64_t max_runtime_ms;
    char *command, *input;    /* input is NULL without a '%' */
    const char *shell, *home; /* NULL unless the file sets them */
    size_t variables;         /* how many of the file's stand above it */
};

/* It does not change once it is read. */
struct crontab {
    atomic_uint references;
    char *text;
    char *variables[CRONTAB_VARIABLES_MAX]; /* NAME=value */
    size_t variable_count;
    bool wants_mail;
    size_t count;
    struct crontab_entry entries[ZKR_JOBS_MAX];
};

/* A failure is ZKR_ECONFIG, and names the file and the line. */
int crontab_read(const char *file, struct crontab **out);
/* text has a NUL after size bytes, and is taken over whatever the result. */
int crontab_parse(const char *file, char *text, size_t size, const zkr_zone *host_zone,
                  struct crontab **out);
/* Gives up one reference. Takes NULL. */
void crontab_release(struct crontab *crontab);

/* Names the entries that have no name by what they are, and not by where they stand. */
void crontab_name_entries(struct crontab *crontab);

#endif
