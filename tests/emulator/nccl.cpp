/* NCCL: blocking communicators, their faults, and the checks on a collective's arguments. */
#include "emulator.h"
#include "exchange.h"

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <string_view>
#include <thread>
#include <unistd.h>

using namespace emulator;

namespace
{

constexpr char ID_PREFIX[] = "emulated NCCL";

struct Fault {
    uint64_t collective = 0;
    bool raises_error = false, stalls_start = false, stalls_end = false;
};

struct Communicator {
    Communicator(int size, int rank, const ncclUniqueId &id) : exchange(size, rank, id)
    {
    }

    Exchange exchange;
    int device = current_device();
    bool finalized = false;
    std::atomic<bool> closed = false;
    std::atomic<ncclResult_t> error = ncclSuccess;

    uint64_t issued = 0, captured = 0, sent = 0;
    std::deque<Mark> unfinished;
    /* Graphs share it. */
    std::shared_ptr<int> in_graphs = std::make_shared<int>();
    cudaStream_t captured_stream = nullptr;
    Fault fault;
    std::thread progress;
};

auto &communicators = *new std::map<ncclComm_t, std::unique_ptr<Communicator>>;
std::atomic<const char *> last_error = "";

Communicator &known(ncclComm_t handle, const char *what)
{
    auto entry = communicators.find(handle);
    if (entry == communicators.end())
        finding("%s: no such communicator", what);
    return *entry->second;
}

void wait_until(const std::function<bool()> &done)
{
    while (!done())
        std::this_thread::yield();
}

void stall_if(bool stalls)
{
    if (!stalls)
        return;
    for (;;)
        pause();
}

void finalize(Communicator &comm, const char *what)
{
    if (comm.in_graphs.use_count() > 1)
        finding("%s would wait for ever: a graph with its collectives has not been destroyed",
                what);
    stall_if(comm.fault.stalls_end);
    wait_until([&] { return comm.unfinished.empty() || advance(comm.unfinished.back()); });
    comm.finalized = true;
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

Fault read_fault(int own_rank)
{
    const char *text = getenv("EMULATOR_NCCL_FAULT");
    if (!text || !*text)
        return {};
    int rank = -1;
    unsigned long number = 0;
    char word[8] = "";
    bool numbered = sscanf(text, "%d:%lu:%7s", &rank, &number, word) == 3 && number > 0;
    if (!numbered)
        sscanf(text, "%d:%7s", &rank, word);
    std::string_view kind = word;
    if (numbered ? kind != "stall" && kind != "error" : kind != "start" && kind != "end")
        finding("EMULATOR_NCCL_FAULT is \"%s\", expected RANK:N:stall, RANK:N:error, RANK:start or "
                "RANK:end",
                text);
    return rank == own_rank ? Fault{number, kind == "error", kind == "start", kind == "end"}
                            : Fault{};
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
    if (comm.sent < collective.number) {
        if (collective.number == comm.fault.collective) {
            if (comm.fault.raises_error) {
                last_error = "a fault injected through EMULATOR_NCCL_FAULT";
                comm.error = ncclRemoteError;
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

/* A communicator runs its collectives in the order of their launches, whatever their streams. */
Step launch_collective(Communicator &comm, Collective collective, Mark end)
{
    counts.collectives++;
    collective.number = ++comm.issued;
    Mark previous = comm.unfinished.empty() ? Mark{} : comm.unfinished.back();
    if (previous.stream == end.stream)
        previous = {};
    comm.unfinished.push_back(end);
    return [=, &comm] { return advance(previous) && attempt(comm, collective); };
}

ncclResult_t issue(Signature signature, ncclRedOp_t operation, const void *from, void *to,
                   ncclComm_t handle, cudaStream_t stream)
{
    Lock lock(big_lock);
    const char *what = kind_name(signature.kind);
    Communicator &comm = known(handle, what);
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

    if (is_captured(stream)) {
        if (comm.captured_stream && comm.captured_stream != stream)
            finding("%s: only captures of a communicator on one stream are modelled", what);
        comm.captured_stream = stream;
        signature.captured = ++comm.captured;
    }
    enqueue_launch(stream, what, [=, &comm, reference = comm.in_graphs](Mark end) {
        return launch_collective(comm, {0, signature, from, from_bytes, to}, end);
    });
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

ncclResult_t ncclCommInitRank(ncclComm_t *out, int size, ncclUniqueId id, int rank)
{
    Lock lock(big_lock);
    if (memcmp(id.internal, ID_PREFIX, strlen(ID_PREFIX)) != 0)
        finding("%s: the unique id is not from ncclGetUniqueId", __func__);
    if (rank < 0 || rank >= size)
        finding("%s: rank %d of %d", __func__, rank, size);

    if (setting("EMULATOR_FENCED", 0) && !setting("NCCL_P2P_DISABLE", 0))
        finding("%s: a direct copy to a GPU behind another cgroup", __func__);

    auto *comm = new Communicator(size, rank, id);
    *out = reinterpret_cast<ncclComm_t>(comm);
    communicators[*out].reset(comm);
    comm->fault = read_fault(rank);
    stall_if(comm->fault.stalls_start);
    wait_until([=] { return comm->exchange.connect(); });
    if (size > 1)
        comm->progress = std::thread(serve_waiting_ranks, comm);
    return ncclSuccess;
}

/* This and ncclGetLastError take no lock: they answer while another thread is held in a launch. */
ncclResult_t ncclCommGetAsyncError(ncclComm_t handle, ncclResult_t *state)
{
    *state = known(handle, __func__).error;
    return ncclSuccess;
}

ncclResult_t ncclCommFinalize(ncclComm_t handle)
{
    Lock lock(big_lock);
    Communicator &comm = known(handle, __func__);
    if (comm.finalized)
        finding("%s: the communicator is already finalized", __func__);
    finalize(comm, __func__);
    return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t handle)
{
    Lock lock(big_lock);
    Communicator &comm = known(handle, __func__);
    finalize(comm, __func__);
    comm.closed = true;
    if (comm.progress.joinable())
        comm.progress.join();
    communicators.erase(handle);
    return ncclSuccess;
}

const char *ncclGetErrorString(ncclResult_t result)
{
    switch (result) {
    case ncclSuccess:
        return "no error";
    case ncclRemoteError:
        return "remote process exited or there was a network error";
    default:
        return "unknown result code";
    }
}

const char *ncclGetLastError(ncclComm_t)
{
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
