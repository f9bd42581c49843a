#include "report/records.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "core/file.h"
#include "core/intern.h"
#include "core/log.h"
#include "core/memory.h"
#include "io/json.h"
#include "render/markup.h"
#include "train/folder.h"
#include "train/provenance.h"

#define MAX_FAILURE (1 << 20)
#define LONGEST_MESSAGE 2000

const char *const ns_record_state_names[NS_RECORD_STATES] = {"finished", "failed", "unfinished",
                                                             "dropped", "unreadable"};

int ns_natural_order(const char *a, const char *b)
{
    const char *left = a, *right = b;
    while (*left && *right) {
        if (isdigit((unsigned char)*left) && isdigit((unsigned char)*right)) {
            char *left_end, *right_end;
            double x = strtod(left, &left_end), y = strtod(right, &right_end);
            if (x != y)
                return x < y ? -1 : 1;
            left = left_end;
            right = right_end;
        } else if (*left == *right) {
            left++;
            right++;
        } else {
            break;
        }
    }
    return *left != *right ? (unsigned char)*left - (unsigned char)*right : strcmp(a, b);
}

void ns_log_warning_text(const char *message)
{
    char *clean = ns_printable(message);
    ns_log("warning: %s", clean);
    free(clean);
}

static ns_status read_metrics(ns_record *record, const char *path, ns_error *err)
{
    NS_TRY(ns_fields_read_json(&record->metrics, path, err));
    double version = ns_field_number(&record->metrics, "format_version");
    if (version > NS_JSON_VERSION)
        return ns_fail(err, NS_BAD_INPUT, "%s: format version %g needs a newer nesy", path,
                       version);
    if (!(version >= 1))
        return ns_fail(err, NS_BAD_INPUT, "%s: has no format_version", path);
    return NS_OK;
}

static char *read_message(const char *path)
{
    char *text;
    size_t size;
    ns_error err;
    if (ns_read_file(path, MAX_FAILURE, &text, &size, &err) != NS_OK)
        return ns_format("%s", err.message);
    char *line = ns_format("%.*s", (int)NS_MIN(strcspn(text, "\r\n"), LONGEST_MESSAGE), text);
    free(text);
    return line;
}

/* Takes over the message. */
static void add(ns_records *records, ns_record record, const char *folder, ns_record_state state,
                char *message)
{
    record.path = ns_format("%s", folder);
    record.state = state;
    record.message = message;
    if (state == NS_RECORD_UNREADABLE) {
        ns_fields_free(&record.config);
        ns_fields_free(&record.metrics);
    }
    NS_GROW(records->items, records->count);
    records->items[records->count++] = record;
    records->in_state[state]++;
}

static void add_if_run(ns_records *records, const char *folder)
{
    char *config = ns_run_path(folder, NS_RUN_CONFIG);
    char *metrics = ns_run_path(folder, NS_RUN_METRICS);
    char *failure = ns_run_path(folder, NS_RUN_FAILURE);
    char *dropped = ns_run_path(folder, NS_RUN_DROP_NOTE);
    bool finished = ns_exists(metrics), failed = ns_exists(failure);
    if (finished || failed || ns_exists(config)) {
        ns_record record = {0};
        ns_error err;
        if (ns_fields_read_config(&record.config, config, &err) != NS_OK ||
            (finished && read_metrics(&record, metrics, &err) != NS_OK))
            add(records, record, folder, NS_RECORD_UNREADABLE, ns_format("%s", err.message));
        else if (!finished && ns_exists(dropped))
            add(records, record, folder, NS_RECORD_DROPPED, read_message(dropped));
        else if (failed && !finished)
            add(records, record, folder, NS_RECORD_FAILED, read_message(failure));
        else
            add(records, record, folder, finished ? NS_RECORD_FINISHED : NS_RECORD_UNFINISHED,
                ns_format("%s", ""));
    }
    free(config);
    free(metrics);
    free(failure);
    free(dropped);
}

static int may_be_folder(const struct dirent *entry)
{
    return entry->d_type != DT_REG && strcmp(entry->d_name, ".") != 0 &&
           strcmp(entry->d_name, "..") != 0 && strcmp(entry->d_name, NS_RUN_REPLACED) != 0;
}

/* Follows links. Device and inode tell which folders were seen. */
static void walk(ns_records *records, ns_interner *seen, const char *folder)
{
    struct stat found;
    int known = seen->count;
    if (stat(folder, &found) || !S_ISDIR(found.st_mode) ||
        ns_intern(seen, (int64_t[]){(int64_t)found.st_dev, (int64_t)found.st_ino}, 2) < known)
        return;
    struct dirent **entries;
    int count = scandir(folder, &entries, may_be_folder, alphasort);
    if (count < 0) {
        add(records, (ns_record){0}, folder, NS_RECORD_UNREADABLE,
            ns_format("%s: %s", folder, strerror(errno)));
        return;
    }
    add_if_run(records, folder);
    /* Links come last, so that a run goes by its own name and not by one like "latest". */
    for (int links = 0; links <= 1; links++) {
        for (int i = 0; i < count; i++) {
            if ((entries[i]->d_type == DT_LNK) != links)
                continue;
            char *inner = ns_format("%s/%s", folder, entries[i]->d_name);
            walk(records, seen, inner);
            free(inner);
        }
    }
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
}

static int by_path(const void *a, const void *b)
{
    return ns_natural_order(((const ns_record *)a)->path, ((const ns_record *)b)->path);
}

static ns_status walk_from(ns_records *records, ns_interner *seen, const char *folder, bool alone,
                           ns_error *err)
{
    struct stat found;
    if (stat(folder, &found))
        return ns_fail(err, NS_BAD_INPUT, "%s: %s", folder, strerror(errno));
    if (!S_ISDIR(found.st_mode)) {
        /* A pattern such as runs/ with a star also matches job logs. */
        ns_error_set(err, "%s: is a file, not a folder of runs", folder);
        if (alone)
            return NS_BAD_INPUT;
        ns_log_warning_text(err->message);
    }
    int length = (int)strlen(folder);
    while (length > 1 && folder[length - 1] == '/')
        length--;
    char *trimmed = ns_format("%.*s", length, folder);
    walk(records, seen, trimmed);
    free(trimmed);
    return NS_OK;
}

ns_status ns_records_find(ns_records *records, const char *const *folders, int count, ns_error *err)
{
    *records = (ns_records){0};
    ns_interner seen = {0};
    ns_status status = NS_OK;
    for (int i = 0; i < count && status == NS_OK; i++)
        status = walk_from(records, &seen, folders[i], count == 1, err);
    ns_interner_free(&seen);
    NS_TRY(status);
    if (records->count == 0)
        return ns_fail(err, NS_BAD_INPUT, "no runs in %s%s; a run folder has a config.cfg",
                       folders[0], count > 1 ? " or the other folders" : "");
    qsort(records->items, (size_t)records->count, sizeof(ns_record), by_path);
    bool any_readable = records->in_state[NS_RECORD_UNREADABLE] < records->count;
    for (int i = any_readable ? 0 : 1; i < records->count; i++) {
        if (records->items[i].state == NS_RECORD_UNREADABLE)
            ns_log_warning_text(records->items[i].message);
    }
    if (!any_readable)
        return ns_fail(err, NS_BAD_INPUT, "no run can be read; %s", records->items[0].message);
    return NS_OK;
}

static void take_paths(ns_fields *config, const ns_fields *from)
{
    for (ns_field *field = config->items; field < config->items + config->count; field++) {
        const char *path = ns_field_text(from, field->key);
        if (path && *path == '/' && *field->text == '/') {
            free(field->text);
            field->text = ns_format("%s", path);
        }
    }
}

/* What made the run counts, even if config.cfg has been edited. Its name is the user's to change.
 */
static void take_provenance(ns_record *run)
{
    ns_provenance provenance;
    ns_fields made = {0};
    if (ns_provenance_read(&provenance, run->path, &(ns_error){""}) == NS_OK && provenance.settings)
        ns_fields_add_missing(&made, provenance.settings);
    run->source = provenance.data.source;
    ns_provenance_free(&provenance);
    for (int i = 0; i < made.count; i++) {
        ns_field *own = (ns_field *)ns_field_find(&run->config, made.items[i].key);
        if (own && strcmp(own->key, "name") != 0) {
            ns_field edited = *own;
            *own = made.items[i];
            made.items[i] = edited;
        }
    }
    ns_fields_free(&made);
}

void ns_records_align(ns_records *records, ns_config_completer *complete)
{
    ns_interner sources = {0};
    int *first_with = NS_NEW(int, records->count);
    for (int i = 0; i < records->count; i++) {
        ns_record *run = &records->items[i];
        if (run->state == NS_RECORD_UNREADABLE)
            continue;
        take_provenance(run);
        char *path = ns_run_path(run->path, NS_RUN_CONFIG);
        char *text = ns_field_find(&run->config, "comm.timeout") ? complete(path) : NULL;
        if (text)
            ns_fields_add_missing(&run->config, text);
        free(text);
        free(path);
        int32_t known = sources.count,
                source =
                    run->source ? ns_intern(&sources, &(int64_t){(int64_t)run->source}, 1) : -1;
        if (source == known)
            first_with[source] = i;
        else if (source >= 0)
            take_paths(&run->config, &records->items[first_with[source]].config);
    }
    free(first_with);
    ns_interner_free(&sources);
}

void ns_records_free(ns_records *records)
{
    for (int i = 0; i < records->count; i++) {
        free(records->items[i].path);
        free(records->items[i].message);
        ns_fields_free(&records->items[i].config);
        ns_fields_free(&records->items[i].metrics);
    }
    free(records->items);
    *records = (ns_records){0};
}
