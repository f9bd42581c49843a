#include "exchange.h"

#include "emulator.h"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstring>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

namespace emulator
{

/* Two slots suffice: a rank that has received collective n + 1 knows that every rank has sent it,
 * and so has finished reading n. Only the pages in use take memory. */
struct Exchange::Outbox {
    struct Slot {
        Signature signature;
        alignas(64) char data[size_t(1) << 30];
    };
    std::atomic<bool> attached;
    std::atomic<uint64_t> sent;
    Slot slots[2];
};

const char *kind_name(Kind kind)
{
    static const char *const names[] = {"ncclAllReduce", "ncclAllGather", "ncclReduceScatter",
                                        "ncclBroadcast"};
    return names[kind];
}

/* Calls visit with a zero of the type. Integers are unsigned, so that sums wrap. */
template <class Visit> static void with_type(ncclDataType_t type, Visit visit)
{
    if (type == ncclFloat)
        visit(float{0});
    else if (type == ncclDouble)
        visit(double{0});
    else if (type == ncclInt8 || type == ncclUint8)
        visit(uint8_t{0});
    else if (type == ncclInt32 || type == ncclUint32)
        visit(uint32_t{0});
    else if (type == ncclInt64 || type == ncclUint64)
        visit(uint64_t{0});
    else
        finding("NCCL: data type %d is not modelled", type);
}

size_t type_bytes(ncclDataType_t type)
{
    size_t bytes = 0;
    with_type(type, [&](auto zero) { bytes = sizeof zero; });
    return bytes;
}

static void add(ncclDataType_t type, void *sums, const void *terms, size_t count)
{
    with_type(type, [=](auto zero) {
        using T = decltype(zero);
        for (size_t i = 0; i < count; i++)
            static_cast<T *>(sums)[i] += static_cast<const T *>(terms)[i];
    });
}

/* A group of a packed sweep, which on one host is a run of MPI's ranks. It is never freed. */
static MPI_Comm neighbours(int first, int count)
{
    MPI_Group all, some;
    MPI_Comm ranks;
    int range[1][3] = {{first, first + count - 1, 1}};
    MPI_Comm_group(MPI_COMM_WORLD, &all);
    MPI_Group_range_incl(all, 1, range, &some);
    MPI_Comm_create_group(MPI_COMM_WORLD, some, first, &ranks);
    MPI_Group_free(&some);
    MPI_Group_free(&all);
    return ranks;
}

Exchange::Exchange(int size, int rank, const ncclUniqueId &id)
    : size(size), rank(rank), cards(*new std::vector<Card>(size))
{
    int initialized, world_size = 1, world_rank = 0;
    MPI_Initialized(&initialized);
    if (initialized && size > 1) {
        MPI_Comm_size(MPI_COMM_WORLD, &world_size);
        MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    }
    if (world_size % size != 0 || rank != world_rank % size)
        finding("NCCL's rank %d of %d is MPI's rank %d of %d", rank, size, world_rank, world_size);
    if (rank == 0) {
        file = memfd_create("emulated-nccl", MFD_CLOEXEC);
        if (file < 0 || ftruncate(file, size * sizeof(Outbox)) != 0)
            finding("NCCL: cannot create shared memory");
    }
    cudaDeviceProp properties;
    if (cudaGetDeviceProperties(&properties, current_device()) != cudaSuccess)
        finding("NCCL: rank %d has no device", rank);
    cards[rank] = {id, properties.uuid, getpid(), file};
    if (size > 1)
        MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, cards.data(), sizeof(Card), MPI_BYTE,
                       size == world_size ? MPI_COMM_WORLD : neighbours(world_rank - rank, size),
                       &meeting);
}

Exchange::~Exchange()
{
    /* MPI cannot cancel a collective, and may yet write to the cards. */
    if (meeting == MPI_REQUEST_NULL)
        delete &cards;
    if (outboxes)
        munmap(outboxes, size * sizeof(Outbox));
    if (file >= 0)
        close(file);
}

void Exchange::attach()
{
    for (int other = 0; other < size; other++) {
        if (memcmp(&cards[other].id, &cards[rank].id, sizeof(ncclUniqueId)) != 0)
            finding("NCCL: ranks %d and %d have different unique ids", rank, other);
        if (other != rank && memcmp(&cards[other].gpu, &cards[rank].gpu, sizeof(cudaUUID_t)) == 0)
            finding("NCCL: ranks %d and %d use the same GPU", rank, other);
    }
    if (rank != 0) {
        char path[64];
        snprintf(path, sizeof path, "/proc/%d/fd/%d", cards[0].process, cards[0].file);
        file = open(path, O_RDWR | O_CLOEXEC);
    }
    void *shared =
        mmap(nullptr, size * sizeof(Outbox), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (shared == MAP_FAILED)
        finding("NCCL: rank %d cannot map the shared memory of rank 0", rank);
    outboxes = static_cast<Outbox *>(shared);
    outboxes[rank].attached = true;
}

bool Exchange::connect()
{
    int done = 1;
    if (meeting != MPI_REQUEST_NULL)
        MPI_Test(&meeting, &done, MPI_STATUS_IGNORE);
    if (!done)
        return false;
    if (!outboxes)
        attach();
    /* Lets MPI deliver what it still owes the other ranks. */
    if (size > 1)
        MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &done, MPI_STATUS_IGNORE);
    return std::all_of(outboxes, outboxes + size, [](Outbox &box) { return box.attached.load(); });
}

void Exchange::send(uint64_t number, const Signature &signature, const void *from, size_t bytes)
{
    Outbox::Slot &slot = outboxes[rank].slots[number % 2];
    if (bytes > sizeof slot.data)
        finding("%s: %zu bytes are more than is modelled", kind_name(signature.kind), bytes);
    slot.signature = signature;
    DeviceAccess access;
    if (bytes)
        memcpy(slot.data, from, bytes);
    outboxes[rank].sent = number;
}

bool Exchange::receive(uint64_t number, const Signature &own, void *to)
{
    if (std::any_of(outboxes, outboxes + size, [=](Outbox &box) { return box.sent < number; }))
        return false;
    for (int other = 0; other < size; other++) {
        const Signature &theirs = outboxes[other].slots[number % 2].signature;
        if (theirs.kind != own.kind || theirs.count != own.count || theirs.type != own.type ||
            theirs.root != own.root)
            finding("collective %lu differs: rank %d calls %s (count %zu, type %d, root %d), "
                    "rank %d calls %s (count %zu, type %d, root %d)",
                    number, rank, kind_name(own.kind), own.count, own.type, own.root, other,
                    kind_name(theirs.kind), theirs.count, theirs.type, theirs.root);
        if (theirs.captured != own.captured)
            finding(
                "collective %lu is not from one capture: it is captured call %lu on rank %d and "
                "%lu on rank %d (0: not captured)",
                number, own.captured, rank, theirs.captured, other);
    }

    size_t bytes = own.count * type_bytes(own.type);
    DeviceAccess access;
    for (int other = 0; other < size && bytes; other++) {
        const char *data = outboxes[other].slots[number % 2].data;
        data += own.kind == REDUCE_SCATTER ? rank * bytes : 0;
        if (own.kind == ALL_GATHER)
            memcpy(static_cast<char *>(to) + other * bytes, data, bytes);
        else if (other == own.root)
            memcpy(to, data, bytes);
        else if (own.kind != BROADCAST)
            add(own.type, to, data, own.count);
    }
    return true;
}

uint64_t Exchange::furthest_sent() const
{
    uint64_t furthest = 0;
    for (int other = 0; other < size; other++)
        furthest = std::max(furthest, outboxes[other].sent.load());
    return furthest;
}

} // namespace emulator
