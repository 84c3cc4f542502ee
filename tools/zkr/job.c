#include "tools/zkr/job.h"
#include "tools/common/signals.h"
#include "tools/zkr/guard.h"
#include "tools/zkr/spawn.h"
#include "tools/zkr/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#define LINGERING_AFTER_MS 10000
#define MARGIN_MAX_MS 500

/* Children of ours that are not a dead guard's orphans: living guards, and those we started with.
 */
static struct pids spared;
static int terminal = -1;
static int grant_events = -1;
static _Atomic int64_t revoked_fence;

static int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static bool has_children(void)
{
    siginfo_t info;
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

/* Once no job is left below a guard, whatever else is below us is not a job's. */
static void spare_present_children(void)
{
    struct pids present = has_children() ? tree_below(getpid(), &spared) : (struct pids){0};
    for (size_t i = 0; i < present.count; i++)
        pids_add(&spared, present.items[i]);
    pids_free(&present);
}

int jobs_init(void)
{
    spawn_init();
    spare_present_children();
    terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    grant_events = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (grant_events < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) || access("/proc/self/stat", R_OK))
        return zkr_fail(ZKR_ESYSTEM, "cannot supervise processes (is /proc mounted?): %s",
                        strerror(errno));
    return signals_init();
}

char **job_command(char **words)
{
    bool separated = *words && strcmp(*words, "--") == 0;
    if (!words[separated])
        cli_usage_error("COMMAND is missing after PATH");
    if (!separated && words[0][0] == '-')
        cli_usage_error("'%s' stands after PATH, where the command belongs; options go before PATH",
                        words[0]);
    return words + separated;
}

/* On a terminal the job stays in our process group, so input and job control need no hand-over. */
static bool shares_group(const struct job *job)
{
    return terminal >= 0 && !job->spec.detached;
}

/* The clock is read first, so that a stall between the two can only make the deadline earlier. */
static int64_t lease_kill_at(const struct job *job, bool *held)
{
    int64_t now = cli_now_ms(), left = job->spec.time_left_ms(job->spec.grant, job->spec.fence);
    *held = left > 0;
    return now + left - job->margin_ms;
}

int job_start(struct job *job, const struct connection *connection, const struct job_spec *spec)
{
    zkr_counters counters;
    zkr_client_counters(connection->client, &counters);
    int64_t timeout = counters.session_timeout_ms;
    *job = (struct job){.spec = *spec,
                        .status = EXIT_SYSTEM,
                        .started_at = cli_now_ms(),
                        .command_ended_at = NEVER,
                        .margin_ms = smaller(timeout / 20, MARGIN_MAX_MS),
                        .check_every_ms = smaller(timeout / 60 + 1, 250)};
    job->spec.kill_after_ms = smaller(spec->kill_after_ms, timeout / 6);
    int rc = spawn_guard(connection, spec, &job->guard, &job->socket);
    if (rc)
        return rc;
    pids_add(&spared, job->guard);
    bool held;
    struct guard_plan plan;
    memset(&plan, 0, sizeof plan);
    plan.kill_at = job->kill_at = lease_kill_at(job, &held);
    plan.kill_after_ms = job->spec.kill_after_ms;
    plan.group = shares_group(job) ? getpgrp() : 0;
    plan.leave_descendants = spec->leave_descendants;
    plan.mask = *signals_original_mask();
    send(job->socket, &plan, sizeof plan, MSG_NOSIGNAL);
    return ZKR_OK;
}

static void note_stopping(struct job *job, enum job_end reason, int64_t kill_at)
{
    if (!job->stopping)
        job->end = reason;
    job->kill_at = job->stopping ? smaller(job->kill_at, kill_at) : kill_at;
    job->stopping = true;
}

void job_stop(struct job *job, enum job_end reason)
{
    if (job->stopping || job->done)
        return;
    note_stopping(job, reason, smaller(job->kill_at, cli_now_ms() + job->spec.kill_after_ms));
    guard_send(job->socket, GUARD_STOP, 0);
    if (!job->guard && cli_now_ms() < job->kill_at)
        tree_signal(getpid(), &spared, SIGTERM);
}

void job_signal(struct job *job, int signal_number)
{
    guard_send(job->socket, GUARD_SIGNAL, signal_number);
}

int job_descriptor(const struct job *job)
{
    return job->socket;
}

static void reap_guard(struct job *job)
{
    close(job->socket);
    job->socket = -1;
    waitpid(job->guard, NULL, 0);
    pids_remove(&spared, job->guard);
    job->guard = 0;
    job->done = job->guard_done;
    if (job->done && job->spec.leave_descendants)
        spare_present_children();
    job_stop(job, JOB_UNGUARDED);
}

static void read_messages(struct job *job)
{
    struct guard_message message;
    while (job->guard) {
        ssize_t size = recv(job->socket, &message, sizeof message, MSG_DONTWAIT);
        /* A guard that ends with packets of ours unread gives one reset, ahead of its last words.
         */
        if (size < 0 && errno == ECONNRESET)
            continue;
        if (size < 0 && errno == EAGAIN)
            return;
        if (size != (ssize_t)sizeof message) {
            reap_guard(job);
        } else if (message.type == GUARD_STOPPING) {
            note_stopping(job, JOB_LOST, message.value);
        } else if (message.type == GUARD_STATUS) {
            job->status = (int)message.value;
            job->command_ended_at = cli_now_ms();
        } else {
            job->guard_done = true;
        }
    }
}

/* Reaps what is left of a dead guard's tree, and says whether any of it still runs. */
static bool orphans_remain(void)
{
    struct pids running = tree_below(getpid(), &spared);
    bool some = running.count > 0;
    pids_free(&running);
    siginfo_t info = {0};
    /* An orphan that ended during the scan may have hidden its children from it. */
    while (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid) {
        waitpid(info.si_pid, NULL, 0);
        some = true;
        info.si_pid = 0;
    }
    return some;
}

static const char *describe_tree(const struct job *job, char *out, size_t size)
{
    return job->guard ? tree_describe(job->guard, NULL, out, size)
                      : tree_describe(getpid(), &spared, out, size);
}

/* The guard kills at the same moment. This is for when it is stopped or dead. */
static int64_t enforce_kill(struct job *job, int64_t now)
{
    char names[1024];
    if (now < job->kill_at)
        return job->guard ? job->kill_at - now : KILL_AGAIN_MS;
    if (job->guard) {
        tree_signal(job->guard, NULL, SIGKILL);
        kill(job->guard, SIGCONT);
    } else {
        tree_signal(getpid(), &spared, SIGKILL);
    }
    if (now - job->kill_at < UNKILLABLE_AFTER_MS)
        return KILL_AGAIN_MS;
    if (!job->named_unkillable && *describe_tree(job, names, sizeof names))
        job->named_unkillable = cli_error(true, "cannot kill %s; waiting for them", names);
    return UNKILLABLE_AFTER_MS / 10;
}

static void follow_lease(struct job *job, int64_t now)
{
    bool held;
    int64_t kill_at = lease_kill_at(job, &held);
    /* Rounding to milliseconds makes it wobble by one. */
    if (held && (kill_at > job->kill_at + 1 || kill_at < job->kill_at - 1)) {
        job->kill_at = kill_at;
        guard_send(job->socket, GUARD_KILL_AT, kill_at);
    }
    if (!held || now >= job->kill_at - job->spec.kill_after_ms) {
        job_stop(job, JOB_LOST);
        kill(job->guard, SIGCONT);
    }
}

static int64_t watch_running(struct job *job, int64_t now)
{
    char names[1024];
    follow_lease(job, now);
    if (!job->named_lingering && job->command_ended_at <= now - LINGERING_AFTER_MS &&
        *describe_tree(job, names, sizeof names))
        job->named_lingering =
            cli_error(true,
                      "%s has ended, but the lock is kept for its descendants: %s; "
                      "'zkr lock -o' releases it when the command ends",
                      job->spec.command[0], names);
    int64_t time_left =
        job->spec.max_runtime_ms ? job->started_at + job->spec.max_runtime_ms - now : NEVER;
    if (time_left <= 0)
        job_stop(job, JOB_TOO_LONG);
    return smaller(time_left, job->check_every_ms);
}

int job_step(struct job *job)
{
    read_messages(job);
    if (!job->done && !job->guard)
        job->done = !orphans_remain();
    if (job->done)
        return 0;
    int64_t now = cli_now_ms(), sleep_ms = job->stopping ? 0 : watch_running(job, now);
    return (int)(job->stopping ? enforce_kill(job, now) : sleep_ms);
}

int job_exit_status(const struct job *job, const char *path)
{
    const char *name = job->spec.command[0];
    switch (job->end) {
    case JOB_LOST:
        return cli_error(EXIT_LOST,
                         "%s was lost, or could not be confirmed in time; %s was stopped", path,
                         name);
    case JOB_REVOKED:
        return cli_error(EXIT_LOST, "%s was revoked; %s was stopped", path, name);
    case JOB_TOO_LONG:
        return cli_error(EXIT_TOO_LONG, "%s passed its --max-runtime and was stopped", name);
    case JOB_UNGUARDED:
        return cli_error(EXIT_SYSTEM, "the " GUARD_NAME " process was killed, so %s was stopped",
                         name);
    default:
        return job->status;
    }
}

void job_on_event(void *context, zkr_event event, int64_t fence)
{
    (void)context;
    if (event == ZKR_EVENT_REVOKED)
        revoked_fence = fence;
    eventfd_write(grant_events, 1);
}

static void pass_signals_on(struct job *job, int *stop_signal)
{
    for (struct signal_event event; signals_next(&event);) {
        if (signals_asks_to_end(event.number))
            *stop_signal = event.number;
        if (event.number != SIGCHLD && !(event.from_terminal && shares_group(job)))
            job_signal(job, event.number);
    }
}

static bool in_foreground(void)
{
    return terminal >= 0 && tcgetpgrp(terminal) == getpgrp();
}

int job_run(struct job *job, const struct connection *connection, const struct job_spec *spec,
            int *stop_signal)
{
    struct termios modes;
    bool restorable = in_foreground() && tcgetattr(terminal, &modes) == 0;
    *stop_signal = 0;
    int rc = job_start(job, connection, spec);
    while (!rc) {
        eventfd_read(grant_events, &(eventfd_t){0});
        pass_signals_on(job, stop_signal);
        if (revoked_fence == spec->fence)
            job_stop(job, JOB_REVOKED);
        int sleep_ms = job_step(job);
        if (job->done)
            break;
        struct pollfd events[] = {
            {job->socket, POLLIN, 0}, {signals_descriptor(), POLLIN, 0}, {grant_events, POLLIN, 0}};
        poll(events, COUNT(events), sleep_ms);
    }
    /* A job that we killed had no chance to undo raw mode. */
    if (restorable && job->stopping && in_foreground())
        tcsetattr(terminal, TCSANOW, &modes);
    return rc;
}
