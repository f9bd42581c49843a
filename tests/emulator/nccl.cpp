/* NCCL: communicators, their asynchronous states, and the checks on a collective's arguments. */
#include "emulator.h"
#include "exchange.h"

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <thread>
#include <unistd.h>

using namespace emulator;

namespace
{

constexpr char ID_PREFIX[] = "emulated NCCL";

struct Communicator : std::enable_shared_from_this<Communicator> {
    Communicator(int size, int rank, const ncclUniqueId &id) : exchange(size, rank, id)
    {
    }

    Exchange exchange;
    int device = current_device();
    bool blocking = true, finalized = false;
    std::atomic<bool> closed = false;
    ncclResult_t error = ncclSuccess;
    /* The rest of a call that has returned ncclInProgress, tried until it returns true. */
    std::function<bool()> in_progress;
    bool polled = false;

    uint64_t issued = 0, sent = 0;
    std::deque<Mark> unfinished;
    uint64_t faulty_collective = 0;
    bool fault_raises_error = false;
    std::thread progress;
};

/* Queued collectives share the ownership, since they can outlive an abort. */
auto &communicators = *new std::map<ncclComm_t, std::shared_ptr<Communicator>>;
const char *last_error = "";

Communicator &known(ncclComm_t handle, const char *what)
{
    auto entry = communicators.find(handle);
    if (entry == communicators.end())
        finding("%s: no such communicator", what);
    return *entry->second;
}

Communicator &settled(ncclComm_t handle, const char *what)
{
    Communicator &comm = known(handle, what);
    if (comm.in_progress)
        finding("%s: the communicator is still in progress", what);
    return comm;
}

ncclResult_t start(Communicator &comm, std::function<bool()> rest)
{
    if (!comm.blocking) {
        comm.in_progress = std::move(rest);
        comm.polled = false;
        return ncclInProgress;
    }
    while (!rest())
        std::this_thread::yield();
    return comm.error;
}

bool drained(Communicator &comm)
{
    return comm.unfinished.empty() || advance(comm.unfinished.back()) || comm.error != ncclSuccess;
}

/* A GPU joins a collective while its host does something else, such as waiting in MPI for the very
 * rank that needs the result. So a collective that another rank has been waiting for runs here. */
void serve_waiting_ranks(Communicator *comm)
{
    sigset_t signals;
    sigfillset(&signals);
    sigdelset(&signals, SIGSEGV);
    pthread_sigmask(SIG_SETMASK, &signals, nullptr);
    while (!comm->closed) {
        uint64_t wanted = comm->exchange.furthest_sent();
        usleep(2000);
        std::unique_lock lock(big_lock, std::try_to_lock);
        while (lock && comm->sent < wanted && !comm->unfinished.empty() &&
               advance(comm->unfinished.front())) {
        }
    }
}

void read_fault(Communicator &comm)
{
    const char *text = getenv("EMULATOR_NCCL_FAULT");
    if (!text || !*text)
        return;
    int rank;
    unsigned long number;
    char kind[8];
    if (sscanf(text, "%d:%lu:%7s", &rank, &number, kind) != 3 || number == 0 ||
        (strcmp(kind, "stall") != 0 && strcmp(kind, "error") != 0))
        finding("EMULATOR_NCCL_FAULT is \"%s\", expected RANK:N:stall or RANK:N:error", text);
    comm.faulty_collective = rank == comm.exchange.rank ? number : 0;
    comm.fault_raises_error = strcmp(kind, "error") == 0;
}

void dispose(ncclComm_t handle, Communicator &comm)
{
    comm.closed = true;
    comm.in_progress = nullptr;
    if (comm.progress.joinable())
        comm.progress.join();
    communicators.erase(handle);
}

struct Collective {
    uint64_t number;
    Signature signature;
    const void *from;
    size_t from_bytes;
    void *to;
};

bool attempt(Communicator &comm, const Collective &collective)
{
    if (comm.closed)
        return true;
    if (comm.sent < collective.number) {
        if (collective.number == comm.faulty_collective) {
            if (comm.fault_raises_error) {
                comm.error = ncclRemoteError;
                last_error = "a fault injected through EMULATOR_NCCL_FAULT";
            }
            return false;
        }
        comm.exchange.send(collective.number, collective.signature, collective.from,
                           collective.from_bytes);
        comm.sent = collective.number;
    }
    if (!comm.exchange.receive(collective.number, collective.signature, collective.to))
        return false;
    comm.unfinished.pop_front();
    return true;
}

void enqueue_collective(Communicator &comm, const Collective &collective, cudaStream_t stream)
{
    /* A communicator runs its collectives in order, whatever their streams. */
    Mark previous = comm.unfinished.empty() ? Mark{} : comm.unfinished.back();
    comm.unfinished.push_back(enqueue_polled(
        stream, kind_name(collective.signature.kind), [=, owner = comm.shared_from_this()] {
            return advance(previous) && attempt(*owner, collective);
        }));
}

ncclResult_t issue(Signature signature, ncclRedOp_t operation, const void *from, void *to,
                   ncclComm_t handle, cudaStream_t stream)
{
    Lock lock(big_lock);
    const char *what = kind_name(signature.kind);
    Communicator &comm = settled(handle, what);
    int size = comm.exchange.size, rank = comm.exchange.rank;
    if (comm.error != ncclSuccess)
        return comm.error;
    if (comm.finalized)
        finding("%s: the communicator is finalized", what);
    if (comm.device != current_device())
        finding("%s: the communicator belongs to device %d", what, comm.device);
    if (operation != ncclSum)
        finding("%s: only sums are modelled", what);
    if (signature.root < 0 || signature.root >= size)
        finding("%s: root %d of %d ranks", what, signature.root, size);

    size_t part = signature.count * type_bytes(signature.type);
    size_t from_bytes = signature.kind == REDUCE_SCATTER ? size * part : part;
    size_t to_bytes = signature.kind == ALL_GATHER ? size * part : part;
    if (signature.kind == BROADCAST && rank != signature.root)
        from_bytes = 0;
    if (from_bytes)
        require_device(from, from_bytes, what);
    if (to_bytes)
        require_device(to, to_bytes, what);
    /* In place, the smaller buffer is this rank's part of the larger. */
    uintptr_t from_part = uintptr_t(from) + (signature.kind == REDUCE_SCATTER ? rank * part : 0);
    uintptr_t to_part = uintptr_t(to) + (signature.kind == ALL_GATHER ? rank * part : 0);
    if (overlap(from, from_bytes, to, to_bytes) && from_part != to_part)
        finding("%s: the buffers overlap, but not as an in-place call requires", what);

    counts.collectives++;
    Collective collective = {++comm.issued, signature, from, from_bytes, to};
    /* A GPU's first collective sets up connections, and later ones may too. */
    if (collective.number % 3 == 1)
        return start(comm, [=, &comm] {
            enqueue_collective(comm, collective, stream);
            return true;
        });
    enqueue_collective(comm, collective, stream);
    return ncclSuccess;
}

} // namespace

ncclResult_t ncclGetVersion(int *version)
{
    *version = NCCL_VERSION_CODE;
    return ncclSuccess;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *id)
{
    static int made;
    /* The tail differs too, so that an id sent in part does not pass. */
    memset(id->internal, getpid() % 255 + 1, sizeof id->internal);
    snprintf(id->internal, sizeof id->internal, "%s %d %d", ID_PREFIX, getpid(), made++);
    return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *out, int size, ncclUniqueId id, int rank,
                                    ncclConfig_t *config)
{
    Lock lock(big_lock);
    const ncclConfig_t defaults = NCCL_CONFIG_INITIALIZER;
    if (config && (config->size != defaults.size || config->magic != defaults.magic))
        finding("%s: the configuration is not from NCCL_CONFIG_INITIALIZER", __func__);
    if (memcmp(id.internal, ID_PREFIX, strlen(ID_PREFIX)) != 0)
        finding("%s: the unique id is not from ncclGetUniqueId", __func__);
    if (rank < 0 || rank >= size)
        finding("%s: rank %d of %d", __func__, rank, size);

    auto owner = std::make_shared<Communicator>(size, rank, id);
    Communicator &comm = *owner;
    comm.blocking = !config || config->blocking != 0;
    read_fault(comm);
    *out = reinterpret_cast<ncclComm_t>(&comm);
    communicators[*out] = owner;
    return start(comm, [&comm] {
        if (!comm.exchange.connect())
            return false;
        if (comm.exchange.size > 1)
            comm.progress = std::thread(serve_waiting_ranks, &comm);
        return true;
    });
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t handle, ncclResult_t *state)
{
    Lock lock(big_lock);
    Communicator &comm = known(handle, __func__);
    /* Never at the first poll, so that a caller has to loop. */
    if (comm.in_progress && comm.polled && comm.in_progress())
        comm.in_progress = nullptr;
    comm.polled = true;
    *state = comm.in_progress && comm.error == ncclSuccess ? ncclInProgress : comm.error;
    return ncclSuccess;
}

ncclResult_t ncclCommFinalize(ncclComm_t handle)
{
    Lock lock(big_lock);
    Communicator &comm = settled(handle, __func__);
    if (comm.finalized)
        finding("%s: the communicator is already finalized", __func__);
    comm.finalized = true;
    return start(comm, [&comm] { return drained(comm); });
}

ncclResult_t ncclCommDestroy(ncclComm_t handle)
{
    Lock lock(big_lock);
    if (!handle)
        return ncclSuccess;
    Communicator &comm = settled(handle, __func__);
    while (!drained(comm))
        std::this_thread::yield();
    dispose(handle, comm);
    return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t handle)
{
    Lock lock(big_lock);
    if (handle)
        dispose(handle, known(handle, __func__));
    return ncclSuccess;
}

const char *ncclGetErrorString(ncclResult_t result)
{
    switch (result) {
    case ncclSuccess:
        return "no error";
    case ncclRemoteError:
        return "remote process exited or there was a network error";
    case ncclInProgress:
        return "NCCL operation in progress";
    default:
        return "unknown result code";
    }
}

const char *ncclGetLastError(ncclComm_t)
{
    Lock lock(big_lock);
    return last_error;
}

ncclResult_t ncclAllReduce(const void *from, void *to, size_t count, ncclDataType_t type,
                           ncclRedOp_t operation, ncclComm_t comm, cudaStream_t stream)
{
    return issue({ALL_REDUCE, count, type, 0}, operation, from, to, comm, stream);
}

ncclResult_t ncclAllGather(const void *from, void *to, size_t count, ncclDataType_t type,
                           ncclComm_t comm, cudaStream_t stream)
{
    return issue({ALL_GATHER, count, type, 0}, ncclSum, from, to, comm, stream);
}

ncclResult_t ncclReduceScatter(const void *from, void *to, size_t count, ncclDataType_t type,
                               ncclRedOp_t operation, ncclComm_t comm, cudaStream_t stream)
{
    return issue({REDUCE_SCATTER, count, type, 0}, operation, from, to, comm, stream);
}

ncclResult_t ncclBroadcast(const void *from, void *to, size_t count, ncclDataType_t type, int root,
                           ncclComm_t comm, cudaStream_t stream)
{
    return issue({BROADCAST, count, type, root}, ncclSum, from, to, comm, stream);
}
