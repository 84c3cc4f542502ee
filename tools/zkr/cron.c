/* zkr cron */
#include "tools/zkr/commands.h"

static int run(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    return cli_error(EXIT_CANNOT_RUN, "this build has no cron command yet");
}

const struct command cron_command = {"cron", "not built yet", "", run, true};
