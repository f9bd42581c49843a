#include "backend/backend.h"

static void *device_alloc(void *owner, size_t bytes)
{
    ns_backend *backend = owner;
    return backend->alloc(backend, bytes);
}

static void device_release(void *owner, void *block)
{
    ns_backend *backend = owner;
    backend->release(backend, block);
}

bool ns_shares_host_memory(ns_backend *backend)
{
    return backend->free_bytes(backend) == SIZE_MAX;
}

ns_arena ns_device_arena(ns_backend *backend)
{
    return (ns_arena){.allocator = {backend, device_alloc, device_release}};
}

void *ns_device_copy(ns_arena *arena, const void *host, size_t bytes)
{
    ns_backend *backend = arena->allocator.owner;
    void *block = ns_arena_take(arena, bytes);
    backend->upload(backend, block, host, bytes);
    return block;
}

const void *ns_device_view(ns_arena *arena, const void *host, size_t bytes)
{
    return ns_shares_host_memory(arena->allocator.owner) ? host
                                                         : ns_device_copy(arena, host, bytes);
}

void *ns_device_filled(ns_arena *arena, int byte, size_t bytes)
{
    ns_backend *backend = arena->allocator.owner;
    void *block = ns_arena_take(arena, bytes);
    backend->fill(backend, block, byte, bytes);
    return block;
}
