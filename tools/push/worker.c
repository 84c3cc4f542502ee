/* zkr-push worker */
#include "tools/common/metrics.h"
#include "tools/common/signals.h"
#include "tools/push/commands.h"

#include <poll.h>

static const char help[] =
    "Usage: zkr-push worker [OPTIONS]\n"
    "Send the fleet's jobs, and stand for leader and as refresher of the providers' tokens. Run\n"
    "one on each host. It waits for ZooKeeper for as long as it takes. On TERM it lets requests\n"
    "that are under way end, stores its checkpoints and exits 0.\n"
    "\n"
    "      --verbose                   report elections, jobs and connection events\n" METRICS_HELP
    "\nExample:\n"
    "  zkr-push --config /etc/zkr/zkr.json worker --metrics /var/lib/node_exporter/push.prom\n";

enum { OPTION_VERBOSE = OPTION_FIRST, OPTION_METRICS };

static const struct option options[] = {
    {"verbose", no_argument, NULL, OPTION_VERBOSE},
    {"metrics", required_argument, NULL, OPTION_METRICS},
    {0},
};

static void write_metrics(void *worker, FILE *stream)
{
    static const char outcomes[] = "zkr_push_notifications_total";
    zkr_push_worker_counters counters;
    zkr_push_worker_count(worker, &counters);
    const struct {
        const char *name;
        int64_t count;
    } ends[] = {{"sent", counters.counts.sent},
                {"dead", counters.counts.dead},
                {"failed", counters.counts.failed}};
    metrics_family(stream, outcomes, "counter", "Notifications that this worker has settled.");
    for (size_t i = 0; i < COUNT(ends); i++)
        metrics_sample(stream, outcomes, (const char *[]){"outcome", ends[i].name, NULL},
                       (double)ends[i].count);
    metrics_family(stream, "zkr_push_retries_total", "counter", "Attempts that were put off.");
    metrics_sample(stream, "zkr_push_retries_total", NULL, (double)counters.counts.retries);
    metrics_family(stream, "zkr_push_shards", "gauge", "Shards that this worker holds.");
    metrics_sample(stream, "zkr_push_shards", NULL, counters.shards);
    metrics_family(stream, "zkr_push_leader", "gauge", "1 while this worker leads.");
    metrics_sample(stream, "zkr_push_leader", NULL, counters.leads);
}

static void await_signal(void)
{
    struct pollfd readable = {signals_descriptor(), POLLIN, 0};
    struct signal_event event;
    while (!signals_next(&event) || !signals_asks_to_end(event.number))
        poll(&readable, 1, -1);
}

static int run(int argc, char **argv)
{
    const char *metrics_file = NULL;
    bool verbose = false;
    for (int option; (option = cli_option(argc, argv, "", options)) != -1;) {
        if (option == OPTION_METRICS)
            metrics_file = optarg;
        else
            verbose = true;
    }
    if (optind < argc)
        cli_usage_error("unexpected argument '%s'", argv[optind]);
    struct fleet fleet = {0};
    zkr_push_worker *worker = NULL;
    struct metrics *metrics = NULL;
    int rc = signals_init();
    if (!rc && !(rc = fleet_open(&fleet, FLEET_WORKER, verbose)) &&
        !(rc = zkr_push_worker_start(fleet.push, &worker)) &&
        !(rc = metrics_start(metrics_file, fleet.connection.client, write_metrics, worker,
                             &metrics)))
        await_signal();
    int status = cli_report(rc);
    metrics_stop(metrics);
    zkr_push_worker_stop(worker);
    fleet_finish(&fleet, ZKR_OK);
    return status;
}

const struct command worker_command = {"worker", "send the fleet's jobs", help, run, false};
