/*
 * A wall clock and a DNS that tests can spoil, in place of the C library's.
 * SIGUSR1 moves the wall clock a day ahead, and SIGUSR2 a day back. A name under .test is looked
 * up in the file that ZKR_TEST_DNS names, which holds an address, "fail" or "hang".
 * With "gone" numbers fail too, as a link-local one does once its interface is gone.
 */
#include <dlfcn.h>
#include <netdb.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

static atomic_long days;

static void jump(int signal_number)
{
    days += signal_number == SIGUSR1 ? 1 : -1;
}

__attribute__((constructor)) static void listen_for_jumps(void)
{
    struct sigaction action = {.sa_handler = jump, .sa_flags = SA_RESTART};
    sigaction(SIGUSR1, &action, NULL);
    sigaction(SIGUSR2, &action, NULL);
}

/* The sanitizers call this before they are ready. */
EXPORTED __attribute__((no_sanitize("address", "thread"))) int clock_gettime(clockid_t clock,
                                                                             struct timespec *now)
{
    int result = (int)syscall(SYS_clock_gettime, clock, now);
    if (clock == CLOCK_REALTIME)
        now->tv_sec += days * 86400;
    return result;
}

static void read_answer(char answer[64])
{
    const char *name = getenv("ZKR_TEST_DNS");
    FILE *file = name ? fopen(name, "re") : NULL;
    if (!file || !fgets(answer, 64, file))
        snprintf(answer, 64, "fail");
    if (file)
        fclose(file);
}

EXPORTED int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                         struct addrinfo **found)
{
    int (*real)(const char *, const char *, const struct addrinfo *, struct addrinfo **);
    *(void **)&real = dlsym(RTLD_NEXT, "getaddrinfo");
    char answer[64];
    read_answer(answer);
    if (strcmp(answer, "gone") == 0)
        return EAI_NONAME;
    if (!strstr(name, ".test") || (hints->ai_flags & AI_NUMERICHOST))
        return real(name, service, hints, found);
    for (int i = 0; i < 6000 && strcmp(answer, "hang") == 0; i++) {
        usleep(10000);
        read_answer(answer);
    }
    return strncmp(answer, "127.", 4) == 0 ? real(answer, service, hints, found) : EAI_AGAIN;
}
