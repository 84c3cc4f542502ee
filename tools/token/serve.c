/* zkr-token serve */
#include "tools/common/metrics.h"
#include "tools/common/signals.h"
#include "tools/token/commands.h"
#include "tools/token/outlet.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define LOOK_EVERY_MS 1000

static const char help[] =
    "Usage: zkr-token serve [OPTIONS] [NAME...]\n"
    "Stand as refresher of the named tokens, or of all. The elected node renews each ahead of its\n"
    "expiry. Every node keeps a token's \"file\" up to date, with mode 0600, and runs its\n"
    "\"on_change\" in the shell, with the token on standard input, its name in $1 and its file in\n"
    "$2. It waits for ZooKeeper for as long as it takes, and ends on TERM.\n"
    "\n"
    "      --verbose                   report refreshes and connection events\n" METRICS_HELP
    "\nExample, with \"file\": \"/run/app/token\", \"on_change\": \"systemctl reload app\":\n"
    "  zkr-token serve --metrics /var/lib/node_exporter/zkr-token.prom\n";

enum { OPTION_VERBOSE = OPTION_FIRST, OPTION_METRICS };

static const struct option options[] = {
    {"verbose", no_argument, NULL, OPTION_VERBOSE},
    {"metrics", required_argument, NULL, OPTION_METRICS},
    {0},
};

struct server {
    struct session session;
    struct outlet *outlets;
    size_t count;
    int wake;
};

static void add_metrics(void *context, FILE *stream)
{
    static const char *const families[][3] = {
        {"zkr_token_left_seconds", "gauge", "How long the token stays in service."},
        {"zkr_token_elected", "gauge", "Whether this process is its refresher."},
        {"zkr_token_fetches_total", "counter", "Refreshes that this process attempted."},
        {"zkr_token_failures_total", "counter", "Those that failed."}};
    struct server *server = context;
    for (size_t family = 0; family < COUNT(families); family++) {
        metrics_family(stream, families[family][0], families[family][1], families[family][2]);
        for (struct outlet *outlet = server->outlets; outlet < server->outlets + server->count;
             outlet++) {
            zkr_token_counters counters;
            zkr_token_count(outlet->item->token, &counters);
            const double values[] = {(double)outlet_left_ms(outlet) / 1000, counters.elected,
                                     (double)counters.fetches, (double)counters.failures};
            const char *const labels[] = {"token", outlet->item->name, NULL};
            metrics_sample(stream, families[family][0], labels, values[family]);
        }
    }
}

static int open_outlets(struct server *server, int argc, char **argv)
{
    const struct tokens *tokens = &server->session.tokens;
    server->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (server->wake < 0 || !(server->outlets = calloc(tokens->count, sizeof *server->outlets)))
        return zkr_fail(ZKR_ESYSTEM, "cannot start: %s", strerror(errno));
    int rc = ZKR_OK;
    for (size_t i = 0; i < tokens->count && !rc; i++)
        if (session_chosen(&tokens->items[i], argc, argv))
            rc = outlet_open(&server->outlets[server->count++], tokens->config, &tokens->items[i],
                             server->wake);
    return rc;
}

static void serve(struct server *server)
{
    for (;;) {
        eventfd_read(server->wake, &(eventfd_t){0});
        for (struct signal_event event; signals_next(&event);)
            if (signals_asks_to_end(event.number))
                return;
        /* poll() does not count the time that the machine is suspended. */
        int64_t next = cli_now_ms() + LOOK_EVERY_MS;
        for (size_t i = 0; i < server->count; i++) {
            int64_t due = outlet_step(&server->outlets[i]);
            next = due < next ? due : next;
        }
        int64_t pause_ms = next - cli_now_ms();
        struct pollfd events[] = {{server->wake, POLLIN, 0}, {signals_descriptor(), POLLIN, 0}};
        poll(events, COUNT(events), pause_ms > 0 ? (int)pause_ms : 0);
    }
}

static int run(int argc, char **argv)
{
    const char *metrics_file = NULL;
    bool verbose = false;
    for (int option; (option = cli_option(argc, argv, "", options)) != -1;) {
        verbose |= option == OPTION_VERBOSE;
        metrics_file = option == OPTION_METRICS ? optarg : metrics_file;
    }
    struct server server = {0};
    struct metrics *metrics = NULL;
    int rc = signals_init();
    if (!rc && !(rc = session_open(&server.session, verbose)) &&
        !(rc = session_choose(&server.session, argc, argv)) &&
        !(rc = open_outlets(&server, argc, argv)))
        rc = metrics_start(metrics_file, server.session.connection.client, add_metrics, &server,
                           &metrics);
    for (size_t i = 0; i < server.count && !rc; i++)
        rc = zkr_token_stand(server.outlets[i].item->token);
    if (!rc)
        serve(&server);
    metrics_stop(metrics);
    /* No interrupt: a refresh that is under way must store what it gets. */
    int status = session_finish(&server.session, rc);
    for (size_t i = 0; i < server.count; i++)
        outlet_close(&server.outlets[i]);
    free(server.outlets);
    return status;
}

const struct command serve_command = {"serve", "stand as refresher, and keep token files", help,
                                      run, false};
