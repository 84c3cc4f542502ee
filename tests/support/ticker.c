/*
 * ticker LOG NAME [MODE]: a job that appends "NAME FENCE PID TIME WHAT" to LOG every 20 ms, and
 * for each signal. TERM ends it, with status 0: at once, or after MODE seconds. With MODE
 * "stubborn" it never does. It ends by itself after TICKER_SECONDS, by default 120.
 */
#include "tests/support/clock.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void note(int log, const char *name, const char *what)
{
    char line[256];
    const char *fence = getenv("ZKR_FENCE");
    int size = snprintf(line, sizeof line, "%s %s %d %.6f %s\n", name, fence ? fence : "0",
                        (int)getpid(), now_seconds(), what);
    if (write(log, line, (size_t)size) != size)
        exit(1);
}

int main(int argc, char **argv)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGCONT};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        sigaddset(&signals, numbers[i]);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    if (argc < 3)
        return 2;
    int log = open(argv[1], O_WRONLY | O_APPEND | O_CREAT, 0644);
    const char *mode = argc > 3 ? argv[3] : "0", *seconds = getenv("TICKER_SECONDS");
    double end = now_seconds() + (seconds ? strtod(seconds, NULL) : 120);
    do {
        note(log, argv[2], "tick");
        int number = sigtimedwait(&signals, NULL, &(struct timespec){.tv_nsec = 20000000});
        if (number > 0)
            note(log, argv[2], sigabbrev_np(number));
        if (number == SIGTERM && strcmp(mode, "stubborn") != 0)
            end = now_seconds() + strtod(mode, NULL);
    } while (now_seconds() < end);
    return 0;
}
