/* zkr get */
#include "tools/common/connection.h"
#include "tools/zkr/commands.h"

static const char help[] = "Usage: zkr get [OPTIONS] PATH\n"
                           "Print the znode PATH: byte for byte to a file or pipe, and with "
                           "control characters escaped on\n"
                           "a terminal. The status is 66 if there is no such node.\n"
                           "\nExample:\n"
                           "  zkr get /results/report > report.txt\n";

static int run(int argc, char **argv)
{
    cli_option(argc, argv, "", NULL);
    const char *path = cli_operand(argc, argv, "PATH");
    struct connection connection;
    zkr_data data = {0};
    int rc = connection_open(&connection, false);
    if (!rc && !(rc = zkr_get(connection.client, path, 0, &data)))
        cli_print_data(&data);
    zkr_data_free(&data);
    return connection_finish(&connection, rc);
}

const struct command get_command = {"get", "print a znode", help, run, false};
