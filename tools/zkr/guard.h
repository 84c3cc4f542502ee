/*
 * The guard is the job's parent. It holds the lease's deadline in a process group of its own, so
 * that the job is dead in time even when the wrapper is stopped or killed. The two talk over a
 * packet socket. Times are cli_now_ms().
 */
#ifndef ZKR_TOOLS_GUARD_H
#define ZKR_TOOLS_GUARD_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* Its argv[0] and process name. Without "zkr" in it, `pkill zkr` leaves it to do its work. */
#define GUARD_NAME "job-guard"
#define NEVER INT64_MAX
/* Signals go on being sent at this pace, since a dying tree can still fork. */
#define KILL_AGAIN_MS 10
/* A process that outlives KILL by this long is named. */
#define UNKILLABLE_AFTER_MS 1000

/* The wrapper's first packet. */
struct guard_plan {
    int64_t kill_at;
    int64_t kill_after_ms; /* TERM comes this long before KILL */
    pid_t group;           /* for the job; 0 for a new one */
    bool leave_descendants;
    sigset_t mask;
};

enum guard_message_type {
    GUARD_KILL_AT,  /* to the guard: the lease has moved */
    GUARD_STOP,     /* to the guard: begin TERM and KILL now */
    GUARD_SIGNAL,   /* to the guard: pass this signal on */
    GUARD_STOPPING, /* from the guard: TERM has been sent, and KILL comes at value */
    GUARD_STATUS,   /* from the guard: the command has ended with this exit status */
    GUARD_DONE      /* from the guard: so has the tree */
};

struct guard_message {
    int64_t type, value;
};

void guard_send(int socket, enum guard_message_type type, int64_t value);

/* argv is GUARD_NAME, the socket's number, and the command. */
int guard_main(int argc, char **argv);

#endif
