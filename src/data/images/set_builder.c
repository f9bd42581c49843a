#include "data/images/set_builder.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "core/file.h"
#include "core/log.h"
#include "core/memory.h"

#define ROUND_BYTES (16 << 20)

typedef struct {
    char path[512]; /* empty without a file */
} offer;

static const char *temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

static FILE *create(offer *own, size_t bytes)
{
    snprintf(own->path, sizeof own->path, "%s/nesy-XXXXXX", temporary_folder());
    int file = mkostemp(own->path, O_CLOEXEC);
    int fault = file < 0 ? errno : posix_fallocate(file, 0, (off_t)bytes);
    if (!fault)
        return fdopen(file, "r+");
    ns_log("warning: %s: cannot write %.0f MB there (%s), so each rank holds them in memory; "
           "TMPDIR can name another folder",
           temporary_folder(), (double)bytes / 1e6, strerror(fault));
    if (file >= 0) {
        close(file);
        unlink(own->path);
    }
    own->path[0] = '\0';
    return NULL;
}

static void wait_for_all(ns_comm *host)
{
    host->all_reduce(host, &(int32_t){0}, 1, NS_I32);
}

/* A rank that cannot open its host's file, as in a container of its own, is left without one. */
static void share_file(ns_set_builder *builder, ns_comm *host)
{
    int first = 0;
    while (strcmp(host->hosts[first].text, host->hosts[host->rank].text) != 0)
        first++;
    offer *offers = NS_NEW(offer, host->size);
    wait_for_all(host); /* a job that is killed while the file has a name leaves it behind */
    if (first == host->rank)
        builder->images.file = create(&offers[first], ns_image_set_bytes(&builder->images));
    host->all_gather(host, offers, sizeof *offers);
    if (first != host->rank)
        builder->images.file = fopen(offers[first].path, "re");
    wait_for_all(host);
    if (first == host->rank && builder->images.file)
        unlink(offers[first].path);
    builder->writes = first == host->rank || !builder->images.file;
    free(offers);
}

ns_set_builder ns_set_builder_open(ns_comm *host, const ns_image_set *shape)
{
    ns_set_builder builder = {ns_images_like(shape, shape->count), .writes = true};
    bool small = ns_fits_in_memory(shape);
    host->broadcast(host, &small, sizeof small, 0);
    if (!small)
        share_file(&builder, host);
    if (!builder.images.file)
        builder.images.pixels = ns_alloc(shape->count, ns_bytes_per_image(shape));
    return builder;
}

void ns_set_builder_put(ns_set_builder *builder, int64_t first, int64_t count, const void *pixels)
{
    ns_image_set *images = &builder->images;
    int64_t bytes = (int64_t)ns_bytes_per_image(images);
    if (!images->file)
        memcpy(images->pixels + first * bytes, pixels, (size_t)(count * bytes));
    else if (builder->writes &&
             !ns_write_at(fileno(images->file), pixels, (size_t)(count * bytes), first * bytes))
        ns_fatal("%s: cannot write the pictures there: %s; TMPDIR can name another folder",
                 temporary_folder(), strerror(errno));
}

ns_image_set ns_set_builder_finish(ns_set_builder *builder, ns_comm *host)
{
    wait_for_all(host);
    return builder->images;
}

ns_image_set ns_build_images(ns_comm *host, const ns_image_set *shape, ns_image_maker *make,
                             const void *self)
{
    ns_set_builder builder = ns_set_builder_open(host, shape);
    size_t bytes = ns_bytes_per_image(shape);
    int64_t most = NS_MAX((int64_t)(ROUND_BYTES / NS_MAX(bytes, 1)), host->size);
    uint8_t *round = ns_alloc(NS_MIN(most, shape->count), bytes);
    for (int64_t first = 0; first < shape->count; first += most) {
        int64_t count = NS_MIN(most, shape->count - first);
        ns_share share = ns_comm_share(host, count);
        if (share.count > 0)
            make(self, first + share.begin, share.count, round + share.begin * bytes);
        ns_comm_gather_shares(host, round, count, bytes);
        ns_set_builder_put(&builder, first, count, round);
    }
    free(round);
    return ns_set_builder_finish(&builder, host);
}
