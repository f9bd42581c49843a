#include "train/tensorboard.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

#include "core/memory.h"
#include "core/text.h"
#include "core/text_map.h"
#include "data/split_id.h"
#include "io/json_stream.h"
#include "io/lines.h"
#include "train/event_files.h"
#include "train/folder.h"

#define MAIN_MODEL "train"

enum { PHASE, EPOCH, STEP, FIRST_COLUMNS }; /* of NS_LOG_HEADER */

/* The latest model of one name. */
typedef struct {
    int number; /* from 1 */
    int64_t epoch, step;
} model;

struct ns_tensorboard {
    const char *folder, *side_phases;
    char *path;
    FILE *file; /* NULL until it has begun */

    ns_text_list columns;
    ns_text_map model_names;
    model *models;
    ns_short_text main_phase;

    double log_changed;
    ns_text_map earlier_lines; /* "MODEL STEP", to its place in earlier_times */
    double *earlier_times, *held_times;
    int earlier_count, held_count;
};

ns_tensorboard *ns_tensorboard_new(const char *folder, const char *side_phases)
{
    ns_tensorboard *board = NS_NEW(ns_tensorboard, 1);
    board->folder = folder;
    board->side_phases = side_phases ? side_phases : "";
    char *path = ns_run_path(folder, NS_RUN_LOG);
    struct stat log;
    board->log_changed = stat(path, &log) ? ns_wall_time() : (double)log.st_mtime;
    free(path);
    return board;
}

void ns_tensorboard_free(ns_tensorboard *board)
{
    if (!board)
        return;
    if (board->file)
        fclose(board->file);
    free(board->path);
    ns_text_list_free(&board->columns);
    ns_text_map_free(&board->model_names);
    free(board->models);
    ns_text_map_free(&board->earlier_lines);
    free(board->earlier_times);
    free(board->held_times);
    free(board);
}

static int32_t *earlier_place(ns_tensorboard *board, const char *name, int length, int64_t step)
{
    char *key = ns_format("%.*s %" PRId64, length, name, step);
    int32_t *place = ns_text_slot(&board->earlier_lines, 0, key);
    free(key);
    return place;
}

/* Every line has an epoch. */
static void note_time(void *owner, ns_event_stamp stamp, const char *tag, const float *scalar)
{
    ns_tensorboard *board = owner;
    const char *slash = strchr(tag, '/');
    if (!scalar || !slash || strcmp(slash, "/epoch") != 0)
        return;
    NS_GROW(board->earlier_times, board->earlier_count);
    board->earlier_times[board->earlier_count] = stamp.wall_time;
    *earlier_place(board, tag, (int)(slash - tag), stamp.step) = board->earlier_count++;
}

static double earlier_time(ns_tensorboard *board, const char *name, int64_t step)
{
    int32_t place = *earlier_place(board, name, (int)strlen(name), step);
    return place >= 0 ? board->earlier_times[place] : board->log_changed;
}

/* Readers purge points, or draw backwards, unless the steps of a tag rise. The main model may log
 * an epoch in several phases. */
static ns_short_text model_of(ns_tensorboard *board, const char *phase, int64_t epoch, int64_t step)
{
    bool side = ns_key_matches(phase, board->side_phases);
    const char *first_name = side ? phase : MAIN_MODEL;
    int known = board->model_names.keys.count;
    int32_t index = ns_text_number(&board->model_names, first_name);
    if (index == known) {
        NS_GROW(board->models, known);
        board->models[index] = (model){0};
    }
    model *last = &board->models[index];
    bool anew = last->number == 0 || step <= last->step || (side && epoch <= last->epoch);
    *last = (model){last->number + anew, epoch, step};
    ns_short_text name;
    if (last->number == 1)
        snprintf(name.text, sizeof name.text, "%s", first_name);
    else
        snprintf(name.text, sizeof name.text, "%s-%d", first_name, last->number);
    return name;
}

static ns_text_list split_cells(const char *line)
{
    ns_text_list cells = {0};
    char *copy = ns_format("%.*s", (int)strcspn(line, "\n"), line);
    for (char *rest = copy; rest;)
        ns_text_list_add(&cells, strsep(&rest, ","));
    free(copy);
    return cells;
}

static bool read_count(const char *cell, int64_t *count)
{
    char *end;
    *count = strtoll(cell, &end, 10);
    return !*end && *count > 0;
}

static void put_cell(FILE *out, ns_event_stamp stamp, const char *name, const char *column,
                     const char *cell)
{
    char *end, *tag = ns_format("%s/%s", name, column);
    float value = (float)strtod(cell, &end);
    if (*cell && !*end)
        ns_tfevents_put_scalar(out, stamp, tag, value);
    free(tag);
}

static void put_new_phase(ns_tensorboard *board, FILE *out, ns_event_stamp stamp, const char *phase)
{
    if (strcmp(phase, board->main_phase.text) == 0)
        return;
    snprintf(board->main_phase.text, sizeof board->main_phase.text, "%s", phase);
    ns_tfevents_put_text(out, stamp, MAIN_MODEL "/phase", phase);
}

/* A time of NaN is looked up. A damaged line gives nothing. */
static void put_line(ns_tensorboard *board, FILE *out, const char *line, double wall_time)
{
    ns_text_list list = split_cells(line);
    char **cells = list.texts;
    int64_t epoch, step;
    if (list.count == board->columns.count && list.count >= FIRST_COLUMNS &&
        read_count(cells[EPOCH], &epoch) && read_count(cells[STEP], &step)) {
        ns_short_text name = model_of(board, cells[PHASE], epoch, step);
        ns_event_stamp stamp = {isnan(wall_time) ? earlier_time(board, name.text, step) : wall_time,
                                step};
        for (int column = EPOCH; column < list.count; column++) {
            if (column != STEP)
                put_cell(out, stamp, name.text, board->columns.texts[column], cells[column]);
        }
        if (strcmp(name.text, MAIN_MODEL) == 0)
            put_new_phase(board, out, stamp, cells[PHASE]);
    }
    ns_text_list_free(&list);
}

static ns_status read_run_file(const ns_tensorboard *board, const char *file, char **bytes,
                               size_t *size, ns_error *err)
{
    char *path = ns_run_path(board->folder, file);
    ns_status status = ns_read_file(path, SIZE_MAX / 2, bytes, size, err);
    free(path);
    return status;
}

static ns_status put_config(const ns_tensorboard *board, FILE *out, ns_error *err)
{
    char *text;
    NS_TRY(read_run_file(board, NS_RUN_CONFIG, &text, &(size_t){0}, err));
    ns_tfevents_put_text(out, (ns_event_stamp){ns_wall_time(), NS_FIRST_PURGED_STEP}, "config",
                         text);
    free(text);
    return NS_OK;
}

static ns_status put_log(ns_tensorboard *board, FILE *out, ns_error *err)
{
    char *text, **lines = NULL;
    size_t size;
    NS_TRY(read_run_file(board, NS_RUN_LOG, &text, &size, err));
    /* A power cut may have left zeros in place of lines. */
    for (char *zero; (zero = memchr(text, '\0', size)) != NULL;)
        *zero = '\n';
    int count = 0;
    for (char *rest = text, *line; (line = ns_next_line(&rest)) != NULL;) {
        NS_GROW(lines, count);
        lines[count] = line;
        count += *line != '\0';
    }
    board->columns = split_cells(count > 0 ? lines[0] : "");
    for (int i = 1; i < count; i++) {
        int held = i - (count - board->held_count);
        put_line(board, out, lines[i], held >= 0 ? board->held_times[held] : NAN);
    }
    free(lines);
    free(text);
    return NS_OK;
}

static ns_status check_written(const ns_tensorboard *board, ns_error *err)
{
    if (!board->file || fflush(board->file) || ferror(board->file))
        return ns_fail(err, NS_FAILED, "%s: cannot write: %s", board->path, strerror(errno));
    return NS_OK;
}

ns_status ns_tensorboard_begin(ns_tensorboard *board, ns_error *err)
{
    ns_event_files_read(board->folder, note_time, board);
    ns_text_builder records;
    ns_status status = put_config(board, ns_text_begin(&records), err);
    if (status == NS_OK)
        status = put_log(board, records.stream, err);
    char *bytes = ns_text_end(&records);
    if (status == NS_OK)
        status = ns_event_files_replace(board->folder, bytes, records.size, &board->path, err);
    free(bytes);
    NS_TRY(status);
    board->file = fopen(board->path, "ae");
    return check_written(board, err);
}

ns_status ns_tensorboard_log(ns_tensorboard *board, const char *line, ns_error *err)
{
    if (!board->file) {
        NS_GROW(board->held_times, board->held_count);
        board->held_times[board->held_count++] = ns_wall_time();
        return NS_OK;
    }
    put_line(board, board->file, line, ns_wall_time());
    return check_written(board, err);
}

typedef struct {
    FILE *out;
    ns_event_stamp stamp;
} results;

/* TensorBoard groups tags by what precedes the first slash. An object in a split, such as the
 * figures of each predicate, is a group of its own. */
static void put_figures(const results *r, const char *group, const ns_json_value *object,
                        bool is_split)
{
    NS_JSON_EACH(member, object)
    {
        bool nests = member->type == NS_JSON_OBJECT;
        char *tag = ns_format("%s%c%s", group, is_split && nests ? '_' : '/', member->key);
        if (nests)
            put_figures(r, tag, member, false);
        else if (member->type == NS_JSON_NUMBER)
            ns_tfevents_put_scalar(r->out, r->stamp, tag, (float)member->number);
        free(tag);
    }
}

static ns_status note_kept_step(void *owner, const ns_json_value *member, int64_t index,
                                ns_error *err)
{
    (void)index;
    (void)err;
    const ns_json_value *step = ns_json_member(member, "kept_step");
    if (step && strcmp(member->key, "train") == 0)
        ((results *)owner)->stamp.step = (int64_t)step->number;
    return NS_OK;
}

static ns_status put_split(void *owner, const ns_json_value *member, int64_t index, ns_error *err)
{
    (void)index;
    (void)err;
    for (int id = NS_VALIDATION; id < NS_SPLITS && member->type == NS_JSON_OBJECT; id++) {
        if (strcmp(member->key, ns_split_names[id]) != 0)
            continue;
        char *group = ns_format("final_%s", member->key);
        put_figures(owner, group, member, true);
        free(group);
    }
    return NS_OK;
}

static ns_status put_gallery(const ns_tensorboard *board, ns_error *err)
{
    if (!ns_folder_has(board->folder, NS_RUN_GALLERY))
        return NS_OK;
    char *png;
    size_t size;
    NS_TRY(read_run_file(board, NS_RUN_GALLERY, &png, &size, err));
    ns_event_stamp stamp = {ns_wall_time(), NS_FIRST_PURGED_STEP - 1};
    ns_tfevents_put_png(board->file, stamp, "final_gallery", (const uint8_t *)png, size);
    free(png);
    return NS_OK;
}

ns_status ns_tensorboard_finish(ns_tensorboard *board, const char *metrics, ns_error *err)
{
    results r = {board->file, {ns_wall_time(), NS_FIRST_PURGED_STEP}};
    NS_TRY(ns_json_members(NS_RUN_METRICS, metrics, note_kept_step, &r, err));
    NS_TRY(put_gallery(board, err));
    NS_TRY(ns_json_members(NS_RUN_METRICS, metrics, put_split, &r, err));
    return check_written(board, err);
}
