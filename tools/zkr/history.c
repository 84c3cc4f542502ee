/* zkr history */
#include "tools/zkr/commands.h"

static int run(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    return cli_error(EXIT_CANNOT_RUN, "this build has no history command yet");
}

const struct command history_command = {"history", "not built yet", "", run, true};
