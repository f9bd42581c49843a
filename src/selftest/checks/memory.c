/* Allocation and transfers, against the bytes that were sent. */
#include "selftest/checks/check.h"

#define LARGE ((size_t)20 * 1000 * 1000 + 3) /* more than a staging buffer holds */
#define SMALL 1237
#define SMALL_UPLOADS 600
#define BLOCKS 12

static uint8_t *noise(ns_parity_check *t, size_t bytes)
{
    uint8_t *host = ns_parity_zeros(t, bytes);
    uint64_t key = ns_random_next(&t->random);
    for (size_t at = 0; at < bytes; at++)
        host[at] = (uint8_t)ns_random_bits(key, (uint32_t)at);
    return host;
}

typedef struct {
    size_t bytes;
    uint8_t *host, *device;
} block;

static block written_block(ns_parity_check *t, size_t bytes)
{
    block b = {bytes, noise(t, bytes), t->backend->alloc(t->backend, bytes)};
    t->backend->upload(t->backend, b.device, b.host, bytes);
    return b;
}

static void expect_and_release(ns_parity_check *t, block b)
{
    ns_parity_expect(t, b.device, b.host, b.bytes);
    t->backend->release(t->backend, b.device);
}

static void check_alloc(ns_parity_check *t)
{
    block blocks[BLOCKS];
    ns_parity_variant(t, "blocks are aligned to 16 bytes and do not overlap");
    for (int i = 0; i < BLOCKS; i++) {
        blocks[i] = written_block(t, ((size_t)1 << (i * 3 / 2)) + i);
        ns_parity_require(t, (uintptr_t)blocks[i].device % 16 == 0);
    }
    for (int i = 0; i < BLOCKS; i++)
        expect_and_release(t, blocks[i]);
}

static void check_release(ns_parity_check *t)
{
    ns_backend *backend = t->backend;
    ns_parity_variant(t, "the source of a queued copy is released and its memory reused");
    for (int i = 0; i < BLOCKS; i++) {
        block source = written_block(t, SMALL);
        void *copy = ns_parity_blank(t, SMALL);
        backend->copy(backend, copy, source.device, SMALL);
        backend->release(backend, source.device);
        expect_and_release(t, written_block(t, SMALL));
        ns_parity_expect(t, copy, source.host, SMALL);
    }
}

/* Other processes may share the device, so the amount itself cannot be predicted. */
static void check_free_bytes(ns_parity_check *t)
{
    size_t bytes = t->backend->free_bytes(t->backend);
    ns_parity_variant(t, "reported %zu bytes", bytes);
    ns_parity_require(t, bytes >= LARGE);
    ns_parity_require(t, (bytes == SIZE_MAX) == (strcmp(t->backend->name, "cpu") == 0));
}

/* Sends `count` pieces through one host buffer, which is wiped as soon as each call returns. */
static void upload_pieces(ns_parity_check *t, int count, size_t bytes)
{
    ns_parity_variant(t, "%d of %zu bytes from one buffer", count, bytes);
    uint8_t *sent = noise(t, count * bytes), *buffer = ns_parity_zeros(t, bytes);
    uint8_t *device = ns_parity_blank(t, count * bytes);
    for (size_t at = 0; at < count * bytes; at += bytes) {
        memcpy(buffer, sent + at, bytes);
        t->backend->upload(t->backend, device + at, buffer, bytes);
        memset(buffer, 0, bytes);
    }
    t->backend->upload(t->backend, device, buffer, 0);
    ns_parity_expect(t, device, sent, count * bytes);
}

static void check_upload(ns_parity_check *t)
{
    upload_pieces(t, SMALL_UPLOADS, 24);
    upload_pieces(t, SMALL_UPLOADS, SMALL);
    upload_pieces(t, 1, LARGE);
}

static void check_download(ns_parity_check *t)
{
    const size_t sizes[] = {0, 1, SMALL, LARGE - 1};
    uint8_t *sent = noise(t, LARGE), *device = NS_PARITY_UPLOAD(t, sent, LARGE);
    for (int i = 0; i < NS_COUNT(sizes); i++) {
        ns_parity_variant(t, "%zu bytes from an odd address", sizes[i]);
        uint8_t *host = ns_parity_zeros(t, sizes[i] + 1);
        t->backend->download(t->backend, host, device + 1, sizes[i]);
        ns_parity_require(t, memcmp(host, sent + 1, sizes[i]) == 0 && host[sizes[i]] == 0);
    }
}

static const size_t odd_sizes[] = {0, 1, SMALL, 300007};

static void check_copy(ns_parity_check *t)
{
    for (int i = 0; i < NS_COUNT(odd_sizes); i++) {
        size_t bytes = odd_sizes[i];
        ns_parity_variant(t, "%zu bytes between odd addresses", bytes);
        uint8_t *from = noise(t, bytes + 8), *to = noise(t, bytes + 8);
        uint8_t *source = NS_PARITY_UPLOAD(t, from, bytes + 8);
        uint8_t *target = NS_PARITY_UPLOAD(t, to, bytes + 8);
        t->backend->copy(t->backend, target + 3, source + 1, bytes);
        memcpy(to + 3, from + 1, bytes);
        ns_parity_expect(t, target, to, bytes + 8);
    }
}

static void check_fill(ns_parity_check *t)
{
    for (int i = 0; i < NS_COUNT(odd_sizes); i++) {
        size_t bytes = odd_sizes[i];
        ns_parity_variant(t, "%zu bytes at an odd address", bytes);
        uint8_t *host = noise(t, bytes + 8), *device = NS_PARITY_UPLOAD(t, host, bytes + 8);
        t->backend->fill(t->backend, device + 3, 0xa0 + i, bytes);
        memset(host + 3, 0xa0 + i, bytes);
        ns_parity_expect(t, device, host, bytes + 8);
    }
}

/* A download blocks too, so this shows only that waiting returns and loses no queued work. */
static void check_wait(ns_parity_check *t)
{
    ns_backend *backend = t->backend;
    uint8_t *sent = noise(t, SMALL), *device = NS_PARITY_UPLOAD(t, sent, SMALL);
    for (int i = 1; i <= BLOCKS; i++) {
        uint8_t *next = ns_parity_blank(t, SMALL);
        backend->copy(backend, next, device, SMALL);
        device = next;
        if (i % 3 == 0)
            backend->wait(backend);
    }
    ns_parity_expect(t, device, sent, SMALL);
}

/* Time reaches exactly the accounts that were charged, also past the length of any ring. */
static void check_timer_switch(ns_parity_check *t)
{
    ns_backend *backend = t->backend;
    double earlier[NS_TIMERS] = {0}, seconds[NS_TIMERS] = {0};
    uint8_t *device = ns_parity_blank(t, SMALL);
    backend->timer_collect(backend, earlier);
    for (int i = 0; i < 2500; i++) {
        backend->timer_switch(backend, i % 2 ? NS_TIME_DATA : NS_TIME_EXCHANGE);
        backend->fill(backend, device, i % 100, SMALL);
    }
    backend->timer_switch(backend, NS_TIME_OUTSIDE);
    backend->timer_collect(backend, seconds);
    ns_parity_require(t, seconds[NS_TIME_DATA] > 0 && seconds[NS_TIME_EXCHANGE] > 0);
    ns_parity_require(t, seconds[NS_TIME_COMPUTE] == 0 && seconds[NS_TIME_ALL_REDUCE] == 0);
}

/* Time is collected once. */
static void check_timer_collect(ns_parity_check *t)
{
    ns_backend *backend = t->backend;
    double seconds[NS_TIMERS] = {0};
    backend->timer_switch(backend, NS_TIME_COMPUTE);
    ns_parity_blank(t, SMALL);
    backend->timer_switch(backend, NS_TIME_OUTSIDE);
    backend->timer_collect(backend, seconds);
    double first = seconds[NS_TIME_COMPUTE];
    backend->timer_collect(backend, seconds);
    ns_parity_require(t, first > 0 && seconds[NS_TIME_COMPUTE] == first);
}

const ns_check ns_memory_checks[] = {
    NS_ENTRY_CHECK(alloc, NS_EXACT),
    NS_ENTRY_CHECK(free_bytes, NS_EXACT),
    NS_ENTRY_CHECK(download, NS_EXACT),
    NS_ENTRY_CHECK(fill, NS_EXACT),
    NS_ENTRY_CHECK(upload, NS_EXACT),
    NS_ENTRY_CHECK(copy, NS_EXACT),
    NS_ENTRY_CHECK(release, NS_EXACT),
    NS_ENTRY_CHECK(wait, NS_EXACT),
    NS_NAMED_CHECK("charge", timer_switch, check_timer_switch, NS_EXACT),
    NS_NAMED_CHECK("collect_charges", timer_collect, check_timer_collect, NS_EXACT),
    {0},
};
