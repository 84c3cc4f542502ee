/* scheduler HOSTS PATH: run it on several hosts, and one of them ticks each second, until TERM. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <zkr/zkr.h>

static int tick(void *context, zkr_task *task)
{
    (void)context;
    if (zkr_task_should_stop(task)) /* a longer job asks before each step */
        return ZKR_OUTCOME_UNKNOWN;
    printf("tick for %" PRId64 "\n", zkr_task_run(task)->scheduled_ms / 1000);
    return fflush(stdout);
}

static void report(void *context, zkr_log_level level, const char *message)
{
    (void)context;
    if (level == ZKR_LOG_WARNING)
        fprintf(stderr, "%s\n", message);
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: scheduler HOSTS PATH\n", stderr);
        return 64;
    }
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigprocmask(SIG_BLOCK, &signals, NULL);

    zkr_client *client = NULL;
    zkr_cron *cron = NULL;
    zkr_scheduler *scheduler = NULL;
    int rc = zkr_client_open(argv[1], NULL, &client);
    if (!rc)
        rc = zkr_cron_new("@every 1s", NULL, &cron);
    if (!rc)
        rc = zkr_scheduler_new(client, argv[2], NULL, report, NULL, &scheduler);
    if (!rc)
        rc = zkr_scheduler_set_jobs(scheduler,
                                    &(zkr_job){.name = "tick", .cron = cron, .run = tick}, 1);
    if (!rc)
        rc = zkr_scheduler_start(scheduler, 10000);
    if (!rc) {
        sigwait(&signals, &(int){0});
        rc = zkr_scheduler_stop(scheduler, ZKR_FOREVER);
    }
    if (rc)
        fprintf(stderr, "%s\n", zkr_last_error());
    zkr_scheduler_free(scheduler);
    zkr_cron_free(cron);
    zkr_client_close(client);
    return rc != ZKR_OK;
}
