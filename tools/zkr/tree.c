#include "tools/zkr/tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct process {
    pid_t pid, parent, group, session;
    bool stopped, ended;
    char name[16];
};

/* Without memory a process is missed this time; whoever must kill it looks again. */
void pids_add(struct pids *pids, pid_t pid)
{
    pid_t *items = reallocarray(pids->items, pids->count + 1, sizeof *items);
    if (!items)
        return;
    items[pids->count++] = pid;
    pids->items = items;
}

void pids_remove(struct pids *pids, pid_t pid)
{
    for (size_t i = pids->count; i-- > 0;)
        if (pids->items[i] == pid)
            pids->items[i] = pids->items[--pids->count];
}

void pids_free(struct pids *pids)
{
    free(pids->items);
    *pids = (struct pids){0};
}

static bool pids_contain(const struct pids *pids, pid_t pid)
{
    for (size_t i = 0; pids && i < pids->count; i++)
        if (pids->items[i] == pid)
            return true;
    return false;
}

static bool read_process(pid_t pid, struct process *out)
{
    char text[512];
    snprintf(text, sizeof text, "/proc/%d/stat", (int)pid);
    int fd = open(text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t size = read(fd, text, sizeof text - 1);
    close(fd);
    text[size > 0 ? size : 0] = '\0';
    /* "pid (name) state parent ...", and the name may hold anything. */
    char *name = strchr(text, '('), *field = strrchr(text, ')');
    if (!name || !field || strlen(field) < 5)
        return false;
    snprintf(out->name, sizeof out->name, "%.*s", (int)(field - name - 1), name + 1);
    bool zombie = field[2] == 'Z';
    out->stopped = field[2] == 'T';
    out->pid = pid;
    out->parent = (pid_t)strtol(field + 3, &field, 10);
    out->group = (pid_t)strtol(field, &field, 10);
    out->session = (pid_t)strtol(field, &field, 10);
    long threads = 0;
    for (int i = 7; i <= 20; i++)
        threads = strtol(field, &field, 10);
    /* A process whose first thread has ended shows as a zombie while its others run on. */
    out->ended = zombie && threads <= 1;
    return true;
}

static int by_parent(const void *a, const void *b)
{
    return ((const struct process *)a)->parent - ((const struct process *)b)->parent;
}

static size_t read_all(struct process **out)
{
    size_t count = 0, room = 0;
    DIR *folder = opendir("/proc");
    *out = NULL;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (count == room) {
            struct process *larger = reallocarray(*out, room = room * 2 + 256, sizeof **out);
            if (!larger)
                break;
            *out = larger;
        }
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        count += pid > 0 && read_process(pid, &(*out)[count]) && !(*out)[count].ended;
    }
    if (folder)
        closedir(folder);
    if (count)
        qsort(*out, count, sizeof **out, by_parent);
    return count;
}

static void add_children(struct pids *found, struct pids *groups, pid_t parent,
                         const struct process *all, size_t count, const struct pids *spared)
{
    const struct process *child =
        count ? bsearch(&(struct process){.parent = parent}, all, count, sizeof *all, by_parent)
              : NULL;
    while (child && child > all && child[-1].parent == parent)
        child--;
    for (; child && child < all + count && child->parent == parent && found->count < count;
         child++) {
        if (pids_contain(spared, child->pid))
            continue;
        pids_add(found, child->pid);
        /* Only the tree can have made a session that is not ours, so all of its groups are the
         * tree's. */
        if (groups && child->group > 1 && child->session != getsid(0))
            pids_add(groups, child->group);
    }
}

static struct pids survey(pid_t root, const struct pids *spared, struct pids *groups)
{
    struct process *all;
    size_t count = read_all(&all);
    struct pids found = {0};
    add_children(&found, groups, root, all, count, spared);
    for (size_t i = 0; i < found.count; i++)
        add_children(&found, groups, found.items[i], all, count, spared);
    free(all);
    return found;
}

struct pids tree_below(pid_t root, const struct pids *spared)
{
    return survey(root, spared, NULL);
}

size_t tree_signal(pid_t root, const struct pids *spared, int signal_number)
{
    struct pids groups = {0},
                tree = survey(root, spared, signal_number == SIGKILL ? &groups : NULL);
    /* A process that keeps forking and exiting outruns the scan, but not a signal to its group. */
    for (size_t i = 0; i < groups.count; i++)
        kill(-groups.items[i], SIGKILL);
    pids_free(&groups);
    size_t count = tree.count;
    for (size_t i = 0; i < count; i++) {
        kill(tree.items[i], signal_number);
        /* CONT would also cancel the stop that a tracer, such as a leak checker, waits for. */
        struct process process;
        if (signal_number == SIGTERM && read_process(tree.items[i], &process) && process.stopped)
            kill(tree.items[i], SIGCONT);
    }
    pids_free(&tree);
    return count;
}

const char *tree_describe(pid_t root, const struct pids *spared, char *out, size_t size)
{
    struct pids tree = tree_below(root, spared);
    out[0] = '\0';
    for (size_t i = 0, used = 0; i < tree.count; i++, used = strlen(out)) {
        struct process process;
        if (read_process(tree.items[i], &process))
            snprintf(out + used, size - used, "%s%d (%s)", used ? ", " : "", (int)process.pid,
                     process.name);
    }
    pids_free(&tree);
    return out;
}
