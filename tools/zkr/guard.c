#include "tools/zkr/guard.h"
#include "tools/common/cli.h"
#include "tools/zkr/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

struct guard {
    struct guard_plan plan;
    int socket;      /* -1 once the wrapper is gone */
    pid_t command;   /* 0 once it has ended */
    pid_t own_group; /* the job's, if it shares it with nobody */
    int passed_on;   /* the latest signal */
    bool stopping, named;
};

void guard_send(int socket, enum guard_message_type type, int64_t value)
{
    struct guard_message message = {type, value};
    send(socket, &message, sizeof message, MSG_NOSIGNAL | MSG_DONTWAIT);
}

static _Noreturn void run_command(const struct guard_plan *plan, pid_t guard, char **command)
{
    /* The last resort, for when the guard and the wrapper are killed together. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != guard)
        _exit(EXIT_SYSTEM);
    setpgid(0, plan->group);
    sigprocmask(SIG_SETMASK, &plan->mask, NULL);
    execvp(command[0], command);
    _exit(cli_error(errno == ENOMEM ? EXIT_SYSTEM : EXIT_CANNOT_RUN, "cannot run %s: %s",
                    command[0], strerror(errno)));
}

static void begin_stopping(struct guard *guard)
{
    int64_t now = cli_now_ms();
    if (guard->stopping)
        return;
    guard->stopping = true;
    if (now + guard->plan.kill_after_ms < guard->plan.kill_at)
        guard->plan.kill_at = now + guard->plan.kill_after_ms;
    guard_send(guard->socket, GUARD_STOPPING, guard->plan.kill_at);
    if (now < guard->plan.kill_at)
        tree_signal(getpid(), NULL, SIGTERM);
}

static void pass_on(struct guard *guard, int signal_number)
{
    guard->passed_on = signal_number;
    if (guard->command)
        kill(guard->command, signal_number);
    else
        tree_signal(getpid(), NULL, signal_number);
}

static void read_messages(struct guard *guard)
{
    struct guard_message message;
    while (guard->socket >= 0) {
        ssize_t size = recv(guard->socket, &message, sizeof message, MSG_DONTWAIT);
        if (size < 0 && errno == EAGAIN)
            return;
        if (size != (ssize_t)sizeof message) {
            guard->socket = -1;
            begin_stopping(guard);
        } else if (message.type == GUARD_KILL_AT && !guard->stopping) {
            guard->plan.kill_at = message.value;
        } else if (message.type == GUARD_STOP) {
            begin_stopping(guard);
        } else if (message.type == GUARD_SIGNAL) {
            pass_on(guard, (int)message.value);
        }
    }
}

/* False once nothing is left to guard. */
static bool reap(struct guard *guard)
{
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
        if (pid != guard->command)
            continue;
        guard->command = 0;
        guard_send(guard->socket, GUARD_STATUS,
                   WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
        /* A shell that dies of the signal does not pass it on, and its children keep the lock. */
        if (WIFSIGNALED(status) && WTERMSIG(status) == guard->passed_on && !guard->stopping)
            pass_on(guard, guard->passed_on);
    }
    if (!guard->command && guard->own_group && kill(-guard->own_group, 0) != 0)
        guard->own_group = 0;
    return pid == 0 && (guard->command || guard->stopping || !guard->plan.leave_descendants);
}

/* Returns how long to sleep. */
static int64_t keep_deadline(struct guard *guard)
{
    int64_t term_in = guard->plan.kill_at - guard->plan.kill_after_ms - cli_now_ms();
    if (!guard->stopping && term_in > 0)
        return term_in;
    begin_stopping(guard);
    int64_t kill_in = guard->plan.kill_at - cli_now_ms();
    if (kill_in > 0)
        return kill_in;
    if (guard->own_group)
        kill(-guard->own_group, SIGKILL);
    guard->own_group = 0; /* once it is empty, the number can be reused */
    tree_signal(getpid(), NULL, SIGKILL);
    if (-kill_in < UNKILLABLE_AFTER_MS)
        return KILL_AGAIN_MS;
    char names[1024];
    /* A living wrapper names them, because stderr can block. */
    if (guard->socket < 0 && !guard->named && *tree_describe(getpid(), NULL, names, sizeof names))
        guard->named = cli_error(true, "cannot kill %s", names);
    return UNKILLABLE_AFTER_MS / 10;
}

static void watch(struct guard *guard, int children, int timer)
{
    for (;;) {
        struct signalfd_siginfo ignored;
        while (read(children, &ignored, sizeof ignored) > 0)
            continue;
        read_messages(guard);
        if (!reap(guard))
            return;
        /* Unlike a poll() time-out, this timer counts the time that the machine was suspended. */
        int64_t sleep_ms = keep_deadline(guard);
        timerfd_settime(
            timer, 0,
            &(struct itimerspec){.it_value = {sleep_ms / 1000, sleep_ms % 1000 * 1000000}}, NULL);
        struct pollfd events[] = {
            {guard->socket, POLLIN, 0}, {children, POLLIN, 0}, {timer, POLLIN, 0}};
        poll(events, COUNT(events), -1);
    }
}

int guard_main(int argc, char **argv)
{
    struct guard guard = {.socket = argc > 2 ? (int)strtol(argv[1], NULL, 10) : -1};
    if (recv(guard.socket, &guard.plan, sizeof guard.plan, 0) != (ssize_t)sizeof guard.plan)
        return EXIT_SYSTEM;
    fcntl(guard.socket, F_SETFD, FD_CLOEXEC);
    prctl(PR_SET_NAME, GUARD_NAME);
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    int children = signalfd(-1, &child, SFD_CLOEXEC | SFD_NONBLOCK),
        timer = timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC);
    pid_t self = getpid();

    if (cli_now_ms() >= guard.plan.kill_at - guard.plan.kill_after_ms) {
        begin_stopping(&guard); /* too late to start */
    } else if (children < 0 || timer < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) ||
               (guard.command = fork()) < 0) {
        guard_send(guard.socket, GUARD_STATUS,
                   cli_error(EXIT_SYSTEM, "cannot start %s: %s", argv[2], strerror(errno)));
    } else if (guard.command == 0) {
        run_command(&guard.plan, self, argv + 2);
    } else {
        guard.own_group = guard.plan.group ? 0 : guard.command;
        watch(&guard, children, timer);
    }
    guard_send(guard.socket, GUARD_DONE, 0);
    _exit(0);
}
