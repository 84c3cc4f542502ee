#include "tests/bench/contest.h"
#include "tests/support/clock.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MOST 512
#define HAND_OFFS_MAX 200000

static atomic_bool stopping;
static atomic_long cycles;
static atomic_int inside;
static _Atomic double released_at;
static double hand_offs[HAND_OFFS_MAX];
static unsigned hold_us;

static void *contend(void *session)
{
    while (!stopping) {
        contestant_acquire(session);
        double waited = now_seconds() - released_at;
        if (++inside != 1)
            abort();
        hand_offs[cycles++ % HAND_OFFS_MAX] = waited * 1000;
        if (hold_us)
            usleep(hold_us);
        inside--;
        released_at = now_seconds();
        contestant_release(session);
    }
    return NULL;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void race(void **sessions, long session_count, long thread_count, double seconds)
{
    pthread_t threads[MOST];
    stopping = false;
    cycles = 0;
    for (long i = 0; i < thread_count; i++)
        pthread_create(&threads[i], NULL, contend, sessions[i % session_count]);
    /* The first two rounds fill the queue, and are not timed. */
    while (cycles < 2 * thread_count + 20)
        usleep(1000);
    long first = cycles;
    double began = now_seconds();
    usleep((unsigned)(seconds * 1e6));
    long timed = cycles - first;
    double rate = (double)timed / (now_seconds() - began);
    stopping = true;
    for (long i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    timed = first + timed < HAND_OFFS_MAX ? timed : HAND_OFFS_MAX - first;
    qsort(hand_offs + first, (size_t)timed, sizeof(double), compare);
    printf("%ld %f %f %f\n", (long)cycles, rate, hand_offs[first + timed / 2],
           hand_offs[first + timed * 99 / 100]);
}

int main(int argc, char **argv)
{
    char line[256], pause[8];
    setvbuf(stdout, NULL, _IOLBF, 0);
    while (argc == 2 && fgets(line, sizeof line, stdin)) {
        void *sessions[MOST];
        char *rest = line;
        const char *path = strsep(&rest, " ");
        long session_count = rest ? strtol(rest, &rest, 10) : 0;
        if (session_count < 1)
            return 2;
        long thread_count = strtol(rest, &rest, 10);
        double seconds = strtod(rest, &rest);
        hold_us = (unsigned)strtol(rest, NULL, 10);
        for (long i = 0; i < session_count; i++)
            sessions[i] = contestant_open(argv[1], path);
        puts("ready");
        if (fgets(pause, sizeof pause, stdin))
            race(sessions, session_count, thread_count, seconds);
        if (!fgets(pause, sizeof pause, stdin))
            return 1;
        for (long i = 0; i < session_count; i++)
            contestant_close(sessions[i]);
        puts("closed");
    }
    return 0;
}
