#include "train/checkpoint.h"

#include <errno.h>

#include "core/log.h"
#include "core/memory.h"
#include "io/safetensors.h"
#include "train/folder.h"

#define ELEMENTS_AT_ONCE (1 << 18)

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
    char *path, *previous_path;
    bool is_sound; /* the file at `path`, which is then worth keeping as the previous one */
    ns_safetensors *loaded; /* rank 0's */
    char *names;            /* of its sections, on every rank; or NULL */
    section *sections;
    int count;
    ns_status restored;
    ns_error mismatch;
};

ns_checkpoint *ns_checkpoint_new(const ns_context *context, const char *folder)
{
    ns_checkpoint *checkpoint = NS_NEW(ns_checkpoint, 1);
    checkpoint->context = context;
    if (folder) {
        checkpoint->path = ns_run_path(folder, NS_RUN_CHECKPOINT);
        checkpoint->previous_path = ns_run_path(folder, NS_RUN_PREVIOUS);
    }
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
    free(checkpoint->names);
    free(checkpoint->path);
    free(checkpoint->previous_path);
    free(checkpoint);
}

/* A job killed between its two renames leaves only the previous file. */
static ns_status open_newest(ns_checkpoint *checkpoint, ns_error *err)
{
    bool has_last = ns_exists(checkpoint->path),
         has_previous = ns_exists(checkpoint->previous_path);
    ns_error last = {""}, previous = {"there is no previous one"};
    checkpoint->is_sound = has_last && ns_safetensors_open(&checkpoint->loaded, checkpoint->path,
                                                           checkpoint_format, &last) == NS_OK;
    if (checkpoint->is_sound || (!has_last && !has_previous))
        return NS_OK;
    if (!has_previous || ns_safetensors_open(&checkpoint->loaded, checkpoint->previous_path,
                                             checkpoint_format, &previous) != NS_OK)
        return ns_fail(err, NS_BAD_INPUT, "%s%s%s; --overwrite starts the run again", last.message,
                       has_last ? ", and " : "", previous.message);
    if (has_last)
        ns_log("warning: %s; resuming from the previous checkpoint", last.message);
    return NS_OK;
}

/* One reader spares the file system, and other hosts may not see the newest file yet. */
ns_status ns_checkpoint_load(ns_checkpoint *checkpoint, ns_error *err)
{
    ns_comm *host = checkpoint->context->host;
    NS_TRY(ns_comm_agree(host, host->rank == 0 ? open_newest(checkpoint, err) : NS_OK, err));
    char *names = checkpoint->loaded ? ns_safetensors_names(checkpoint->loaded) : NULL;
    checkpoint->names = ns_comm_broadcast_text(host, names ? names : "");
    free(names);
    return NS_OK;
}

bool ns_checkpoint_fingerprint(const char *folder, uint64_t *fingerprint)
{
    ns_checkpoint *checkpoint = ns_checkpoint_new(NULL, folder);
    ns_error ignored;
    ns_array array = {"run.fingerprint", NS_I64, {1, {1}}, fingerprint};
    bool found = open_newest(checkpoint, &ignored) == NS_OK && checkpoint->loaded &&
                 ns_safetensors_get(checkpoint->loaded, &array, &ignored) == NS_OK;
    ns_checkpoint_free(checkpoint);
    return found;
}

bool ns_checkpoint_holds(const ns_checkpoint *checkpoint, const char *owner, const char *name)
{
    char *full = ns_format("\n%s.%s\n", owner, name);
    bool holds = checkpoint->names && strstr(checkpoint->names, full);
    free(full);
    return holds;
}

static size_t section_bytes(const section *s)
{
    return (size_t)s->count * ns_dtype_size(s->type);
}

/* A section that the host cannot read gets a buffer, which release_view frees. */
static ns_array host_view(ns_backend *backend, const section *s)
{
    bool readable = s->residence == NS_ON_HOST || ns_shares_host_memory(backend);
    return (ns_array){
        s->name, s->type, {1, {s->count}}, readable ? s->data : ns_alloc(1, section_bytes(s))};
}

static void release_view(const section *s, const ns_array *view)
{
    if (view->data != s->data)
        free(view->data);
}

/* A part at a time, so that resuming takes no more memory than the state itself. */
static ns_status restore(const ns_checkpoint *checkpoint, const section *s, ns_error *err)
{
    ns_comm *host = checkpoint->context->host;
    ns_backend *backend = checkpoint->context->backend;
    size_t size = ns_dtype_size(s->type);
    ns_array part = {
        s->name, s->type, {1, {s->count}}, ns_alloc(NS_MIN(s->count, ELEMENTS_AT_ONCE), size)};
    ns_status status = NS_OK;
    for (int64_t first = 0; status == NS_OK && first < NS_MAX(s->count, 1);
         first += ELEMENTS_AT_ONCE) {
        int64_t count = NS_MIN(ELEMENTS_AT_ONCE, s->count - first);
        if (host->rank == 0)
            status = ns_safetensors_get_part(checkpoint->loaded, &part, first, count, err);
        if ((status = ns_comm_agree(host, status, err)) != NS_OK || count == 0)
            break;
        host->broadcast(host, part.data, count * size, 0);
        if (s->residence == NS_ON_HOST)
            memcpy((char *)s->data + first * size, part.data, count * size);
        else
            backend->upload(backend, (char *)s->data + first * size, part.data, count * size);
    }
    free(part.data);
    return status;
}

void ns_checkpoint_track(ns_checkpoint *checkpoint, const char *owner, const char *name,
                         ns_residence residence, ns_dtype type, int64_t count, void *data)
{
    NS_GROW(checkpoint->sections, checkpoint->count);
    section *s = &checkpoint->sections[checkpoint->count++];
    *s = (section){ns_format("%s.%s", owner, name), residence, type, count, data};
    if (ns_checkpoint_holds(checkpoint, owner, name) && checkpoint->restored == NS_OK)
        checkpoint->restored = restore(checkpoint, s, &checkpoint->mismatch);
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

static void put_sections(const ns_checkpoint *checkpoint, FILE *stream)
{
    ns_backend *backend = checkpoint->context->backend;
    ns_array *views = NS_NEW(ns_array, checkpoint->count);
    for (int i = 0; i < checkpoint->count; i++) {
        const section *s = &checkpoint->sections[i];
        views[i] = host_view(backend, s);
        if (views[i].data != s->data)
            backend->download(backend, views[i].data, s->data, section_bytes(s));
    }
    ns_safetensors_put(stream, checkpoint_format, views, checkpoint->count);
    for (int i = 0; i < checkpoint->count; i++)
        release_view(&checkpoint->sections[i], &views[i]);
    free(views);
}

static ns_status write_file(ns_checkpoint *checkpoint, ns_error *err)
{
    ns_output output;
    NS_TRY(ns_output_open(&output, checkpoint->path, err));
    put_sections(checkpoint, output.stream);
    NS_TRY(ns_output_sync(&output, err));
    if (checkpoint->is_sound && rename(checkpoint->path, checkpoint->previous_path))
        ns_log("warning: %s: cannot keep it: %s", checkpoint->path, strerror(errno));
    checkpoint->is_sound = true;
    return ns_output_commit(&output, err);
}

ns_status ns_checkpoint_save(ns_checkpoint *checkpoint, ns_error *err)
{
    ns_comm *host = checkpoint->context->host;
    if (!checkpoint->path)
        return NS_OK;
    ns_status status = host->rank == 0 ? write_file(checkpoint, err) : NS_OK;
    if (status != NS_OK && (ns_exists(checkpoint->path) || ns_exists(checkpoint->previous_path)))
        ns_error_set(err, "%s; the last checkpoint is intact, and --resume continues from it",
                     err->message);
    return ns_comm_agree(host, status, err);
}
