#include "train/checkpoint.h"

#include "core/file.h"
#include "core/memory.h"
#include "io/safetensors.h"

static const ns_file_format checkpoint_format = {"nesy checkpoint", 1};

typedef struct {
    char *name;
    ns_residence residence;
    ns_dtype type;
    int64_t count;
    void *data;
} section;

struct ns_checkpoint {
    const ns_context *context;
    char *path;
    ns_safetensors *loaded;
    section *sections;
    int count;
    ns_status restored;
    ns_error mismatch;
};

ns_checkpoint *ns_checkpoint_new(const ns_context *context, const char *path)
{
    ns_checkpoint *checkpoint = NS_NEW(ns_checkpoint, 1);
    checkpoint->context = context;
    checkpoint->path = path ? ns_format("%s", path) : NULL;
    return checkpoint;
}

void ns_checkpoint_free(ns_checkpoint *checkpoint)
{
    if (!checkpoint)
        return;
    for (int i = 0; i < checkpoint->count; i++)
        free(checkpoint->sections[i].name);
    free(checkpoint->sections);
    ns_safetensors_close(checkpoint->loaded);
    free(checkpoint->path);
    free(checkpoint);
}

ns_status ns_checkpoint_load(ns_checkpoint *checkpoint, ns_error *err)
{
    ns_comm *host = checkpoint->context->host;
    bool exists = ns_exists(checkpoint->path);
    host->broadcast(host, &exists, sizeof exists, 0);
    if (!exists)
        return NS_OK;
    ns_status status =
        ns_safetensors_open(&checkpoint->loaded, checkpoint->path, checkpoint_format, err);
    return ns_comm_agree(host, status, err);
}

bool ns_checkpoint_holds(const ns_checkpoint *checkpoint, const char *owner, const char *name)
{
    char *full = ns_format("%s.%s", owner, name);
    bool holds = checkpoint->loaded && ns_safetensors_has(checkpoint->loaded, full);
    free(full);
    return holds;
}

static size_t section_bytes(const section *s)
{
    return (size_t)s->count * ns_dtype_size(s->type);
}

/* A device section gets a host buffer, which release_view frees. */
static ns_array host_view(const section *s)
{
    void *data = s->residence == NS_ON_HOST ? s->data : ns_alloc(1, section_bytes(s));
    return (ns_array){s->name, s->type, {1, {s->count}}, data};
}

static void release_view(const section *s, const ns_array *view)
{
    if (s->residence == NS_ON_DEVICE)
        free(view->data);
}

void ns_checkpoint_track(ns_checkpoint *checkpoint, const char *owner, const char *name,
                         ns_residence residence, ns_dtype type, int64_t count, void *data)
{
    NS_GROW(checkpoint->sections, checkpoint->count);
    section *s = &checkpoint->sections[checkpoint->count++];
    *s = (section){ns_format("%s.%s", owner, name), residence, type, count, data};
    if (!ns_checkpoint_holds(checkpoint, owner, name) || checkpoint->restored != NS_OK)
        return;
    ns_backend *backend = checkpoint->context->backend;
    ns_array view = host_view(s);
    checkpoint->restored = ns_safetensors_get(checkpoint->loaded, &view, &checkpoint->mismatch);
    if (residence == NS_ON_DEVICE)
        backend->upload(backend, data, view.data, section_bytes(s));
    release_view(s, &view);
}

void ns_checkpoint_forget(ns_checkpoint *checkpoint, const char *owner)
{
    size_t length = strlen(owner);
    int kept = 0;
    for (int i = 0; i < checkpoint->count; i++) {
        section s = checkpoint->sections[i];
        if (strncmp(s.name, owner, length) == 0 && s.name[length] == '.')
            free(s.name);
        else
            checkpoint->sections[kept++] = s;
    }
    checkpoint->count = kept;
}

ns_status ns_checkpoint_check(const ns_checkpoint *checkpoint, ns_error *err)
{
    if (checkpoint->restored != NS_OK)
        *err = checkpoint->mismatch;
    return checkpoint->restored;
}

static ns_status write_sections(const ns_checkpoint *checkpoint, ns_error *err)
{
    ns_backend *backend = checkpoint->context->backend;
    ns_array *views = NS_NEW(ns_array, checkpoint->count);
    for (int i = 0; i < checkpoint->count; i++) {
        const section *s = &checkpoint->sections[i];
        views[i] = host_view(s);
        if (s->residence == NS_ON_DEVICE)
            backend->download(backend, views[i].data, s->data, section_bytes(s));
    }
    ns_status status =
        ns_safetensors_write(checkpoint->path, checkpoint_format, views, checkpoint->count, err);
    for (int i = 0; i < checkpoint->count; i++)
        release_view(&checkpoint->sections[i], &views[i]);
    free(views);
    return status;
}

ns_status ns_checkpoint_save(const ns_checkpoint *checkpoint, ns_error *err)
{
    ns_comm *host = checkpoint->context->host;
    if (!checkpoint->path)
        return NS_OK;
    return ns_comm_agree(host, host->rank == 0 ? write_sections(checkpoint, err) : NS_OK, err);
}
