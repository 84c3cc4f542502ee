/* zkr-push dead and bad */
#include "tools/push/commands.h"

#include <csv.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORD_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.:"

static const char dead_help[] =
    "Usage: zkr-push dead [--json] ID\n"
    "Print the devices that a job found dead, as CSV: user_id, token, provider, line. They are\n"
    "looked up in the job's audience, which must be unchanged. A cell that a spreadsheet would "
    "run\n"
    "as a formula gets an apostrophe in front.\n"
    "\n"
    "      --json                      JSON Lines, with every value exactly as it is\n"
    "\nExample:\n"
    "  zkr-push dead sale > prune.csv\n";

static const char bad_help[] =
    "Usage: zkr-push bad ID\n"
    "Print the rows of a job's audience that could not be used, as CSV: line, cause.\n"
    "\nExample:\n"
    "  zkr-push bad sale\n";

static const struct option dead_options[] = {{"json", no_argument, NULL, OPTION_FIRST}, {0}};

static int print_cell(const char *text, const char *end)
{
    /* A phone number, or a token that starts with a dash, can do no harm and must stay exact. */
    const char *rest = text + (text[0] == '+');
    bool is_word = !rest[strspn(rest, WORD_LETTERS)];
    char *shown = isatty(STDOUT_FILENO) ? cli_escape(text, false) : strdup(text), *cell;
    if (!shown ||
        asprintf(&cell, "%s%s", !is_word && strchr("=+-@\t\r\n", text[0]) ? "'" : "", shown) < 0) {
        free(shown);
        return zkr_fail(ZKR_ENOMEM, "out of memory");
    }
    if (is_word)
        fputs(cell, stdout);
    else
        csv_fwrite(stdout, cell, strlen(cell));
    fputs(end, stdout);
    free(shown);
    free(cell);
    return ZKR_OK;
}

static void print_header(const char **header)
{
    if (*header)
        puts(*header);
    *header = NULL;
}

static int print_dead(void *header, const zkr_push_device *device, const char *provider)
{
    print_header(header);
    int rc = print_cell(zkr_push_field(device, "user_id"), ",");
    if (!rc && !(rc = print_cell(zkr_push_field(device, "token"), ",")) &&
        !(rc = print_cell(provider, ",")))
        printf("%" PRId64 "\n", device->row);
    return rc;
}

static int print_dead_json(void *context, const zkr_push_device *device, const char *provider)
{
    (void)context;
    cJSON *object = cJSON_CreateObject();
    cJSON_AddStringToObject(object, "user_id", zkr_push_field(device, "user_id"));
    cJSON_AddStringToObject(object, "token", zkr_push_field(device, "token"));
    cJSON_AddStringToObject(object, "provider", provider);
    cJSON_AddNumberToObject(object, "line", (double)device->row);
    return print_json(object);
}

static int print_bad(void *header, int64_t row, const char *cause)
{
    print_header(header);
    printf("%" PRId64 ",", row);
    return print_cell(cause, "\n");
}

static int run_dead(int argc, char **argv)
{
    const char *header = "user_id,token,provider,line";
    while (cli_option(argc, argv, "", dead_options) != -1)
        header = NULL;
    const char *id = cli_operand(argc, argv, "ID");
    struct fleet fleet;
    int rc = fleet_open(&fleet, FLEET_OPERATOR, false);
    if (!rc && !(rc = zkr_push_dead(fleet.push, id, fleet.timeout_ms,
                                    header ? print_dead : print_dead_json, &header)))
        print_header(&header);
    return fleet_finish(&fleet, rc);
}

static int run_bad(int argc, char **argv)
{
    const char *header = "line,cause";
    cli_option(argc, argv, "", NULL);
    const char *id = cli_operand(argc, argv, "ID");
    struct fleet fleet;
    int rc = fleet_open(&fleet, FLEET_OPERATOR, false);
    if (!rc && !(rc = zkr_push_bad(fleet.push, id, fleet.timeout_ms, print_bad, &header)))
        print_header(&header);
    return fleet_finish(&fleet, rc);
}

const struct command dead_command = {"dead", "list a job's dead devices, to prune your database",
                                     dead_help, run_dead, false};
const struct command bad_command = {"bad", "list the rows that a job could not use", bad_help,
                                    run_bad, false};
