/*
 * The driver of cycles.c and floor.c. Each line of input is "PATH SESSIONS THREADS SECONDS
 * HOLD_US". It opens the sessions, says "ready", waits for a line, runs, prints "CYCLES RATE P50_MS
 * P99_MS" (the last two are hand-offs), and waits for a line. Cycles.java and kazoo_cycles.py do
 * the same.
 */
#ifndef ZKR_TESTS_CONTEST_H
#define ZKR_TESTS_CONTEST_H

void *contestant_open(const char *hosts, const char *path);
void contestant_acquire(void *session);
void contestant_release(void *session);
void contestant_close(void *session);

#endif
