#include "io/json_stream.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <yajl/yajl_parse.h>

#include "core/arena.h"
#include "core/log.h"
#include "core/memory.h"
#include "core/printable.h"
#include "core/text_file.h"

#define CHUNK (1 << 18)
#define BLOCK (1 << 16)
#define DEEPEST 64
#define QUIET_BYTES (32 << 20) /* shorter readings show no progress */
#define MAX_RECORD (256 << 20)

const char *const ns_json_type_names[] = {"null",     "true or false", "a number",
                                          "a string", "an array",      "an object"};

typedef struct {
    const char *path;
    const char *text; /* the whole file, if it is in memory already */
    ns_json_type outer;
    bool rows;       /* an outer object is itself a record, and more values may follow */
    bool first_only; /* stop at the end of the outer value */
    int64_t start;   /* where in the file to begin */
    ns_json_visitor visit;
    void *owner;

    /* Instead of visiting, note where these begin. */
    const ns_json_section *sections;
    int64_t *offsets;
    int section; /* that the last key named, or −1 */

    yajl_handle parser;
    int64_t chunk_offset, index;
    int depth, record_depth;
    ns_json_value *open[DEEPEST], *last[DEEPEST]; /* by depth: a container and its newest child */
    const char *key;
    ns_arena blocks;
    char *room;
    size_t room_bytes, record_bytes;
    ns_status status;
    ns_error *err;
} reader;

/* Callbacks return 0 to stop the parser. */
#define STOP(r, ...) ((r)->status = ns_fail((r)->err, NS_BAD_INPUT, __VA_ARGS__), 0)

bool ns_json_is_numeric(const ns_json_value *value)
{
    return value && value->text && !isnan(value->number);
}

const ns_json_value *ns_json_member(const ns_json_value *object, const char *key)
{
    NS_JSON_EACH(member, object)
    {
        if (member->key && strcmp(member->key, key) == 0)
            return member->type == NS_JSON_NULL ? NULL : member;
    }
    return NULL;
}

static void *take(reader *r, size_t bytes)
{
    bytes = (bytes + 7) & ~(size_t)7;
    if (bytes > r->room_bytes) {
        r->room_bytes = NS_MAX(bytes, BLOCK);
        r->room = ns_arena_take(&r->blocks, r->room_bytes);
    }
    r->room += bytes;
    r->room_bytes -= bytes;
    r->record_bytes += bytes;
    return r->room - bytes;
}

static char *copy_text(reader *r, const void *text, size_t length)
{
    char *copy = memcpy(take(r, length + 1), text, length);
    copy[length] = '\0';
    return copy;
}

static int finish_value(reader *r, const ns_json_value *value)
{
    if (r->depth != r->record_depth)
        return 1;
    r->status = r->visit(r->owner, value, r->index++, r->err);
    ns_arena_reset(&r->blocks);
    r->room_bytes = r->record_bytes = 0;
    return r->status == NS_OK;
}

static int line_in_text(const reader *r)
{
    int line = 1;
    for (size_t at = 0, consumed = yajl_get_bytes_consumed(r->parser); at < consumed; at++)
        line += r->text[at] == '\n';
    return line;
}

static int begin_outer(reader *r, ns_json_type type)
{
    r->record_depth = r->rows && type == NS_JSON_OBJECT ? 0 : 1;
    if (type == r->outer || r->record_depth == 0)
        return 1;
    if (r->text)
        return STOP(r, "%s:%d: expected an object", r->path, line_in_text(r));
    return STOP(r, "%s: holds %s; expected %s%s", r->path, ns_json_type_names[type],
                ns_json_type_names[r->outer], r->rows ? ", or one object a line" : "");
}

/* Its place in the file. */
static int64_t last_consumed(const reader *r)
{
    return r->chunk_offset + (int64_t)yajl_get_bytes_consumed(r->parser) - 1;
}

static int note_section(reader *r, ns_json_type type)
{
    if (r->depth != 1 || r->section < 0 || type == NS_JSON_NULL)
        return 1;
    const ns_json_section *section = &r->sections[r->section];
    if (r->offsets[r->section] >= 0)
        return STOP(r, "%s: \"%s\" appears twice", r->path, section->key);
    r->offsets[r->section] = last_consumed(r);
    if (type != section->type)
        return STOP(r, "%s: \"%s\" is %s; expected %s", r->path, section->key,
                    ns_json_type_names[type], ns_json_type_names[section->type]);
    return !r->first_only;
}

static ns_json_value *add_value(reader *r, ns_json_type type)
{
    ns_json_value *value = take(r, sizeof *value);
    *value = (ns_json_value){.type = type, .key = r->key};
    r->key = NULL;
    if (r->depth > r->record_depth) {
        int above = r->depth - 1;
        if (r->open[above]->count++ == 0)
            r->open[above]->first = value;
        else
            r->last[above]->next = value;
        r->last[above] = value;
    }
    return value;
}

static int begin_value(reader *r, ns_json_type type)
{
    if (r->depth == 0)
        return begin_outer(r, type);
    if (r->record_bytes > MAX_RECORD)
        return STOP(r, "%s: record %" PRId64 " takes more than the limit of %d MB", r->path,
                    r->index, MAX_RECORD >> 20);
    return r->sections ? note_section(r, type) : 1;
}

static double parse_number(char *text, bool as_written)
{
    /* Most numbers are small and whole, and strtod would double the time. */
    size_t digits = strspn(text, "0123456789");
    if (!as_written && text[digits] == '.' &&
        text[digits + 1 + strspn(text + digits + 1, "0")] == '\0')
        text[digits] = '\0';
    if (text[digits] != '\0' || digits > 15)
        return strtod(text, NULL);
    int64_t whole = 0;
    for (size_t i = 0; i < digits; i++)
        whole = 10 * whole + (text[i] - '0');
    return (double)whole;
}

/* Decimal only: strtod alone would also take "inf" and "0x10". */
static double parse_quoted(const char *text)
{
    if (text[strspn(text, " 0123456789+-.eE")] != '\0')
        return NAN;
    char *end;
    double number = strtod(text, &end);
    return end > text && end[strspn(end, " ")] == '\0' ? number : NAN;
}

static int on_scalar(reader *r, ns_json_type type, const void *text, size_t length, int flag)
{
    if (!begin_value(r, type))
        return 0;
    if (r->sections)
        return 1;
    ns_json_value *value = add_value(r, type);
    char *copy = text ? copy_text(r, text, length) : NULL;
    value->text = copy;
    value->number = !copy                    ? flag
                    : type == NS_JSON_NUMBER ? parse_number(copy, r->text != NULL)
                                             : parse_quoted(copy);
    return finish_value(r, value);
}

static int on_null(void *r)
{
    return on_scalar(r, NS_JSON_NULL, NULL, 0, 0);
}

static int on_bool(void *r, int flag)
{
    return on_scalar(r, NS_JSON_BOOL, NULL, 0, flag != 0);
}

static int on_number(void *r, const char *text, size_t length)
{
    return on_scalar(r, NS_JSON_NUMBER, text, length, 0);
}

static int on_string(void *r, const unsigned char *text, size_t length)
{
    return on_scalar(r, NS_JSON_TEXT, text, length, 0);
}

static int on_key(void *context, const unsigned char *text, size_t length)
{
    reader *r = context;
    if (!r->sections) {
        r->key = copy_text(r, text, length);
    } else if (r->depth == 1) {
        r->section = -1;
        for (int i = 0; r->sections[i].key; i++) {
            const char *key = r->sections[i].key;
            if (strlen(key) == length && memcmp(key, text, length) == 0)
                r->section = i;
        }
    }
    return 1;
}

static int on_open(reader *r, ns_json_type type)
{
    if (r->depth == DEEPEST && r->text)
        return STOP(r, "%s:%d: nested too deeply", r->path, line_in_text(r));
    if (r->depth == DEEPEST)
        return STOP(r, "%s: brackets are nested more than %d deep", r->path, DEEPEST);
    if (!begin_value(r, type))
        return 0;
    if (!r->sections && r->depth >= r->record_depth)
        r->open[r->depth] = add_value(r, type);
    r->depth++;
    return 1;
}

static int on_object(void *r)
{
    return on_open(r, NS_JSON_OBJECT);
}

static int on_array(void *r)
{
    return on_open(r, NS_JSON_ARRAY);
}

static int on_close(void *context)
{
    reader *r = context;
    if (--r->depth == 0 && r->first_only)
        return 0;
    return r->sections ? 1 : finish_value(r, r->open[r->depth]);
}

static ns_status syntax_error(reader *r, FILE *file)
{
    int64_t offset = last_consumed(r), line = 1, column = 1;
    rewind(file);
    for (int c; offset-- > 0 && (c = getc_unlocked(file)) != EOF;) {
        line += c == '\n';
        column = c == '\n' ? 1 : column + 1;
    }
    char sample[21] = "";
    if (fgets(sample, sizeof sample, file))
        sample[strcspn(sample, "\r\n")] = '\0';
    char *shown = ns_printable(sample), *cause = (char *)yajl_get_error(r->parser, 0, NULL, 0);
    const char *words = strstr(cause, ": ") ? strstr(cause, ": ") + 2 : cause;
    ns_error_set(r->err, "%s:%" PRId64 ":%" PRId64 ": not valid JSON at `%s`: %.*s", r->path, line,
                 column, shown, (int)strcspn(words, "\n"), words);
    yajl_free_error(r->parser, (unsigned char *)cause);
    free(shown);
    return NS_BAD_INPUT;
}

static ns_status parse_chunks(reader *r, FILE *file, unsigned char *chunk)
{
    if (r->start > 0 && fseeko(file, r->start, SEEK_SET))
        return ns_fail(r->err, NS_BAD_INPUT, "%s: %s", r->path, strerror(errno));
    int64_t offset = r->start;
    yajl_status parsed = yajl_status_ok;
    for (size_t size; parsed == yajl_status_ok && (size = fread(chunk, 1, CHUNK, file)) > 0;) {
        size_t mark = offset == 0 && size >= 3 && memcmp(chunk, NS_BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;
        if (offset == 0 && memchr(chunk, 0, NS_MIN(size, 8)))
            return ns_fail(r->err, NS_BAD_INPUT,
                           "%s: not UTF-8 text; unpack it, or save it as UTF-8", r->path);
        r->chunk_offset = offset + (int64_t)mark;
        parsed = yajl_parse(r->parser, chunk + mark, size - mark);
        offset += (int64_t)size;
        if (offset - r->start > QUIET_BYTES)
            ns_log_progress("%s %s: %" PRId64 " MB", r->sections ? "scanning" : "reading",
                            basename(r->path), offset / 1000000);
    }
    if (offset - r->start > QUIET_BYTES)
        ns_log_open(ns_log_open(NS_LOG_SILENT)); /* takes the line away */
    if (ferror(file))
        return ns_fail(r->err, NS_BAD_INPUT, "%s: %s", r->path, strerror(errno));
    if (parsed == yajl_status_error)
        return syntax_error(r, file);
    if (parsed == yajl_status_ok &&
        (yajl_complete_parse(r->parser) == yajl_status_error || r->depth))
        return ns_fail(r->err, NS_BAD_INPUT, "%s: %s", r->path,
                       offset ? "cut off: the JSON ends early" : "the file is empty");
    return r->status;
}

static ns_status parse_file(reader *r)
{
    FILE *file = fopen(r->path, "rb");
    if (!file)
        return ns_fail(r->err, NS_BAD_INPUT, "%s: %s", r->path, strerror(errno));
    unsigned char *chunk = ns_alloc(CHUNK, 1);
    ns_status status = parse_chunks(r, file, chunk);
    free(chunk);
    fclose(file);
    return status;
}

static ns_status parse_text(reader *r)
{
    yajl_config(r->parser, yajl_dont_validate_strings, 1);
    yajl_status parsed = yajl_parse(r->parser, (const unsigned char *)r->text, strlen(r->text));
    if (parsed == yajl_status_client_canceled)
        return r->status;
    int line = line_in_text(r);
    if (parsed == yajl_status_ok) {
        if (yajl_complete_parse(r->parser) != yajl_status_error)
            return r->status;
        return ns_fail(r->err, NS_BAD_INPUT, "%s:%d: cut off", r->path, line);
    }
    char *cause = (char *)yajl_get_error(r->parser, 0, NULL, 0);
    ns_error_set(r->err, "%s:%d: %.*s", r->path, line, (int)strcspn(cause, "\n"), cause);
    yajl_free_error(r->parser, (unsigned char *)cause);
    return NS_BAD_INPUT;
}

static ns_status run(reader *r, ns_error *err)
{
    static const yajl_callbacks callbacks = {on_null,   on_bool,   NULL,      NULL,
                                             on_number, on_string, on_object, on_key,
                                             on_close,  on_array,  on_close};
    r->err = err;
    r->blocks = ns_host_arena();
    r->parser = yajl_alloc(&callbacks, NULL, r);
    if (!r->parser)
        ns_fatal("out of memory");
    yajl_config(r->parser, yajl_allow_multiple_values, (int)r->rows);
    ns_status status = r->text ? parse_text(r) : parse_file(r);
    yajl_free(r->parser);
    ns_arena_free(&r->blocks);
    return status;
}

ns_status ns_json_members(const char *path, const char *text, ns_json_visitor visit, void *owner,
                          ns_error *err)
{
    reader r = {path, text, NS_JSON_OBJECT, .visit = visit, .owner = owner};
    return run(&r, err);
}

ns_status ns_json_each(const char *path, ns_json_type outer, ns_json_visitor visit, void *owner,
                       ns_error *err)
{
    return run(&(reader){.path = path, .outer = outer, .visit = visit, .owner = owner}, err);
}

ns_status ns_json_rows(const char *path, ns_json_visitor visit, void *owner, ns_error *err)
{
    reader r = {.path = path, .outer = NS_JSON_ARRAY, .rows = true, .visit = visit, .owner = owner};
    return run(&r, err);
}

ns_status ns_json_sections(const char *path, const ns_json_section *sections, void *owner,
                           ns_error *err)
{
    int count = 0;
    while (sections[count].key)
        count++;
    int64_t *offsets = memset(NS_NEW(int64_t, count), -1, (size_t)count * sizeof *offsets);
    reader r = {.path = path, .outer = NS_JSON_OBJECT, .sections = sections, .offsets = offsets};
    ns_status status = run(&r, err);
    for (int i = 0; i < count && status == NS_OK; i++) {
        if (offsets[i] < 0 && sections[i].required)
            status = ns_fail(err, NS_BAD_INPUT, "%s: \"%s\" is missing from the outer object", path,
                             sections[i].key);
    }
    for (int i = 0; i < count && status == NS_OK; i++) {
        r = (reader){.path = path,
                     .outer = sections[i].type,
                     .first_only = true,
                     .start = offsets[i],
                     .visit = sections[i].visit,
                     .owner = owner};
        if (offsets[i] >= 0)
            status = run(&r, err);
    }
    free(offsets);
    return status;
}

bool ns_json_has_section(const char *path, const char *key)
{
    const ns_json_section sections[] = {{.key = key}, {0}};
    int64_t offset = -1;
    reader r = {.path = path,
                .outer = NS_JSON_OBJECT,
                .first_only = true,
                .sections = sections,
                .offsets = &offset};
    ns_error ignored;
    run(&r, &ignored);
    return offset >= 0;
}
