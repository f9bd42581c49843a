#include "train/tickets.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#include "core/memory.h"
#include "core/stop.h"
#include "train/folder.h"

#define STOP_FILE "stop"
#define WATCH_NANOSECONDS 500000000

struct ns_tickets {
    char *folder;
    int next; /* all below it are taken */
    bool listens, watches;
    pthread_t watcher;
    sem_t closing;
};

/* Opening the folder makes NFS forget that the file was absent. */
static ns_stop_cause read_request(const char *folder)
{
    int listing = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int file = listing < 0 ? -1 : openat(listing, STOP_FILE, O_RDONLY | O_CLOEXEC);
    char letter = 0;
    bool found = file >= 0 && read(file, &letter, 1) == 1;
    if (file >= 0)
        close(file);
    if (listing >= 0)
        close(listing);
    return found && letter > 'a' && letter < 'a' + NS_STOP_CAUSES ? (ns_stop_cause)(letter - 'a')
                                                                  : NS_GO_ON;
}

/* Whether the request has been passed on, in either direction. */
static bool relay(const ns_tickets *tickets)
{
    ns_stop_cause own = ns_stop_request(0);
    if (own != NS_GO_ON)
        return ns_folder_write(tickets->folder, STOP_FILE, (char[]){(char)('a' + own), '\0'},
                               &(ns_error){""}) == NS_OK;
    ns_stop_cause others = tickets->listens ? read_request(tickets->folder) : NS_GO_ON;
    ns_stop_pass_on(others);
    return others != NS_GO_ON;
}

static void *watch(void *self)
{
    ns_tickets *tickets = self;
    while (!relay(tickets)) {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_nsec += WATCH_NANOSECONDS;
        until.tv_sec += until.tv_nsec / 1000000000;
        until.tv_nsec %= 1000000000;
        if (sem_timedwait(&tickets->closing, &until) == 0)
            break;
    }
    return NULL;
}

static ns_status make_folder(char **folder, const char *out, ns_error *err)
{
    uint64_t tag;
    if (getrandom(&tag, sizeof tag, 0) < 0)
        return ns_fail(err, NS_FAILED, "no random bytes: %s", strerror(errno));
    *folder = ns_format("%s/.tickets-%016" PRIx64, out, tag);
    NS_TRY(ns_make_folder(out, err));
    return ns_make_folder(*folder, err);
}

static ns_status join(ns_tickets *tickets, const char *out, const ns_comm *world, ns_error *err)
{
    if (!ns_exists(tickets->folder))
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: %s and %s do not see the same folder there; give --out one that all "
                       "nodes share",
                       out, world->hosts[0].text, world->hosts[world->rank].text);
    sem_init(&tickets->closing, 0, 0);
    int cause = pthread_create(&tickets->watcher, NULL, watch, tickets);
    tickets->watches = cause == 0;
    return cause ? ns_fail(err, NS_FAILED, "cannot start a thread: %s", strerror(cause)) : NS_OK;
}

ns_status ns_tickets_open(ns_tickets **opened, const char *out, bool listen, ns_comm *world,
                          ns_error *err)
{
    ns_tickets *tickets = *opened = NS_NEW(ns_tickets, 1);
    tickets->listens = listen;
    char *made = NULL;
    ns_status status =
        ns_comm_agree(world, world->rank == 0 ? make_folder(&made, out, err) : NS_OK, err);
    if (status == NS_OK)
        tickets->folder = ns_comm_broadcast_text(world, made ? made : "");
    free(made);
    NS_TRY(status);
    return ns_comm_agree(world, join(tickets, out, world, err), err);
}

static void remove_folder(const char *folder)
{
    DIR *listing = opendir(folder);
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        unlinkat(dirfd(listing), entry->d_name, 0);
    if (listing)
        closedir(listing);
    rmdir(folder);
}

void ns_tickets_close(ns_tickets *tickets, ns_comm *world)
{
    if (tickets->watches) {
        sem_post(&tickets->closing);
        pthread_join(tickets->watcher, NULL);
        sem_destroy(&tickets->closing);
    }
    ns_comm_agree(world, NS_OK, &(ns_error){""}); /* no rank writes there any longer */
    if (world->rank == 0 && tickets->folder)
        remove_folder(tickets->folder);
    free(tickets->folder);
    free(tickets);
}

static bool is_taken(const ns_tickets *tickets, int number)
{
    char *path = ns_format("%s/%d", tickets->folder, number);
    bool taken = ns_exists(path);
    free(path);
    return taken;
}

/* Tickets go in order, so doubling and halving steps pass n taken ones in 2 log n looks. A cache
 * can hide a ticket, which only ends the search early, but cannot invent one. */
static void pass_taken(ns_tickets *tickets, int end)
{
    int step = 1;
    for (; step <= end - tickets->next && is_taken(tickets, tickets->next + step - 1); step *= 2)
        tickets->next += step;
    for (step /= 2; step > 0; step /= 2) {
        if (step <= end - tickets->next && is_taken(tickets, tickets->next + step - 1))
            tickets->next += step;
    }
}

ns_status ns_tickets_take(ns_tickets *tickets, int first, int end, int *number, ns_error *err)
{
    tickets->next = NS_MAX(tickets->next, first);
    for (pass_taken(tickets, end); tickets->next < end; pass_taken(tickets, end)) {
        *number = tickets->next++;
        char *path = ns_format("%s/%d", tickets->folder, *number);
        int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666), cause = errno;
        free(path);
        if (file >= 0) {
            close(file);
            return NS_OK;
        }
        if (cause != EEXIST)
            return ns_fail(err, NS_FAILED, "%s: cannot write: %s", tickets->folder,
                           strerror(cause));
    }
    *number = end;
    return NS_OK;
}
