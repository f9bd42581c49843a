#include "report/grouping.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/memory.h"
#include "core/text.h"
#include "report/time_to_accuracy.h"

#define UNKNOWN "?"

typedef struct {
    const ns_record *run;
    char *setup;
    const char *name, *batch, *device;
    int ranks;
    uint64_t source; /* 0 unless its data tells it from runs with the same config */
} member;

static const char *config_text(const ns_fields *config, const char *key, const char *default_value)
{
    const char *text = ns_field_text(config, key);
    return text && *text ? text : default_value;
}

int ns_record_ranks(const ns_record *run)
{
    double ranks = ns_field_number(&run->metrics, "ranks");
    return ranks >= 1 && ranks <= INT32_MAX ? (int)ranks : 0;
}

const char *ns_record_seed(const ns_record *run)
{
    return config_text(&run->config, "seed", UNKNOWN);
}

static bool defines_experiment(const char *key)
{
    static const char *const others[] = {"name",
                                         "seed",
                                         "device",
                                         "gpu.graphs",
                                         "gpu.recompute",
                                         "threads",
                                         "comm.timeout",
                                         "comm.always_nccl",
                                         "egp.cache",
                                         "data.cache",
                                         "train.checkpoint_steps",
                                         "train.micro_batch",
                                         "train.max_seconds"};
    for (int i = 0; i < NS_COUNT(others); i++) {
        if (strcmp(key, others[i]) == 0)
            return false;
    }
    return strncmp(key, "detector.", strlen("detector.")) != 0;
}

static member member_for(const ns_record *run)
{
    const char *asked = config_text(&run->config, "device", "auto");
    member joining = {
        .run = run,
        .name = config_text(&run->config, "name", "unnamed"),
        .batch = config_text(&run->config, "train.batch", ""),
        .device = config_text(&run->metrics, "device", strcmp(asked, "auto") ? asked : UNKNOWN),
        .ranks = ns_record_ranks(run),
    };
    ns_text_builder setup;
    FILE *out = ns_text_begin(&setup);
    for (int i = 0; i < run->config.count; i++) {
        const ns_field *field = &run->config.items[i];
        if (defines_experiment(field->key) && strcmp(field->key, "train.batch") != 0)
            fprintf(out, "%s %zu %s", field->key, strlen(field->text), field->text);
    }
    joining.setup = ns_text_end(&setup);
    return joining;
}

typedef int order(const void *, const void *);

static int by_config(const void *left, const void *right)
{
    const member *a = left, *b = right;
    int sign = strcmp(a->name, b->name);
    sign = sign ? sign : ns_is_timed_to_accuracy(a->run) - ns_is_timed_to_accuracy(b->run);
    sign = sign ? sign : strcmp(a->batch, b->batch);
    return sign ? sign : strcmp(a->setup, b->setup);
}

static int by_device(const void *a, const void *b)
{
    return strcmp(((const member *)a)->device, ((const member *)b)->device);
}

static int by_ranks(const void *a, const void *b)
{
    return ((const member *)a)->ranks - ((const member *)b)->ranks;
}

static int by_seed_and_ranks(const void *left, const void *right)
{
    const member *a = left, *b = right;
    int sign = ns_natural_order(ns_record_seed(a->run), ns_record_seed(b->run));
    sign = sign ? sign : by_ranks(a, b);
    return sign ? sign : ns_natural_order(a->run->path, b->run->path);
}

static void sort(member *members, int count, order *compare)
{
    qsort(members, (size_t)count, sizeof *members, compare);
}

/* How many of the sorted members equal the first. */
static int leading(const member *members, int count, order *compare)
{
    int length = 1;
    while (length < count && compare(members, members + length) == 0)
        length++;
    return length;
}

static void add_cell(ns_report_cells *cells, member *members, int count, bool split_by_ranks)
{
    ns_report_cell cell = {
        .name = members->name,
        .family = config_text(&members->run->config, "family", "grounding"),
        .device = members->device,
        .split_by_ranks = split_by_ranks,
        .source = members->source,
        .setup = ns_format("%s %s %" PRIx64, members->setup, members->device, members->source),
    };
    sort(members, count, by_ranks);
    for (int i = 0, most = 0, length; i < count; i += length) {
        length = leading(members + i, count - i, by_ranks);
        if (members[i].ranks > 0 && length > most) {
            most = length;
            cell.ranks = members[i].ranks;
        }
    }
    sort(members, count, by_seed_and_ranks);
    cell.config = &members->run->config;
    for (int i = 0; i < count; i++) {
        ns_sample_add(&cell.runs, members[i].run);
        cell.in_state[members[i].run->state]++;
    }
    NS_GROW(cells->items, cells->count);
    cells->items[cells->count++] = cell;
}

/* One seed at several rank counts is a scaling study; different seeds are a resumed sweep. */
static void split_ranks(ns_report_cells *cells, member *members, int count)
{
    sort(members, count, by_seed_and_ranks);
    bool task = false;
    for (const member *a = members, *b = a + 1; b < members + count; a++, b++)
        task |= a->ranks > 0 && a->ranks != b->ranks &&
                strcmp(ns_record_seed(a->run), ns_record_seed(b->run)) == 0;
    sort(members, count, by_ranks);
    for (int i = 0, length; i < count; i += length) {
        length = task ? leading(members + i, count - i, by_ranks) : count;
        add_cell(cells, members + i, length, task);
    }
}

/* A run that did not finish does not say where it ran. It joins the others if they agree. */
static void split_devices(ns_report_cells *cells, member *members, int count)
{
    ns_tally devices = {0};
    for (int i = 0; i < count; i++)
        ns_tally_add(&devices, strcmp(members[i].device, UNKNOWN) ? members[i].device : NULL);
    for (int i = 0; i < count && devices.count == 1; i++)
        members[i].device = devices.items[0].text;
    free(devices.items);
    sort(members, count, by_device);
    for (int i = 0, length; i < count; i += length) {
        length = leading(members + i, count - i, by_device);
        split_ranks(cells, members + i, length);
    }
}

static int by_source(const void *a, const void *b)
{
    uint64_t first = ((const member *)a)->source, second = ((const member *)b)->source;
    return (first > second) - (first < second);
}

/* The files at one path may have changed between two runs. */
static void split_sources(ns_report_cells *cells, member *members, int count)
{
    uint64_t known = 0;
    bool differ = false;
    for (const member *m = members; m < members + count; m++) {
        differ |= known && m->run->source && m->run->source != known;
        known = known ? known : m->run->source;
    }
    for (int i = 0; differ && i < count; i++)
        members[i].source = members[i].run->source;
    sort(members, count, by_source);
    for (int i = 0, length; i < count; i += length) {
        length = leading(members + i, count - i, by_source);
        split_devices(cells, members + i, length);
    }
}

ns_tally ns_differing_keys(const ns_report_cell *cells, int count, bool or_missing)
{
    ns_tally keys = {0}, differing = {0};
    for (int c = 0; c < count; c++) {
        for (int i = 0; i < cells[c].config->count; i++)
            ns_tally_add(&keys, cells[c].config->items[i].key);
    }
    for (int k = 0; k < keys.count; k++) {
        const char *key = keys.items[k].text, *first = NULL;
        bool differs = or_missing && keys.items[k].times < count;
        for (int c = 0; c < count; c++) {
            const char *value = ns_field_text(cells[c].config, key);
            first = first ? first : value;
            differs |= value && strcmp(value, first) != 0;
        }
        if (differs && defines_experiment(key))
            ns_tally_add(&differing, key);
    }
    free(keys.items);
    return differing;
}

static bool is_to_accuracy(const ns_report_cell *cell)
{
    return ns_is_timed_to_accuracy(cell->runs.items[0]);
}

/* The two halves of a scaling study differ in many keys, which would tell nothing. */
static bool are_namesakes(const ns_report_cell *a, const ns_report_cell *b)
{
    return strcmp(a->name, b->name) == 0 && is_to_accuracy(a) == is_to_accuracy(b);
}

static void label_namesakes(ns_report_cell *cells, int count)
{
    ns_tally keys = ns_differing_keys(cells, count, true), devices = {0};
    for (int c = 0; c < count; c++)
        ns_tally_add(&devices, strcmp(cells[c].device, UNKNOWN) ? cells[c].device : NULL);
    for (ns_report_cell *cell = cells; cell < cells + count; cell++) {
        ns_text_builder label;
        FILE *out = ns_text_begin(&label);
        fprintf(out, "%s%s", cell->name, is_to_accuracy(cell) ? " to accuracy" : "");
        for (int k = 0; k < keys.count; k++) {
            const char *value = ns_field_text(cell->config, keys.items[k].text);
            if (value)
                fprintf(out, " %s=%s", keys.items[k].text, *value ? value : "\"\"");
        }
        if (cell->source)
            fprintf(out, " data=%08" PRIx64, cell->source >> 32);
        if (devices.count > 1)
            fprintf(out, " device=%s", cell->device);
        if (cell->split_by_ranks && cell->ranks > 0)
            fprintf(out, " ranks=%d", cell->ranks);
        else if (cell->split_by_ranks)
            fputs(" ranks=" UNKNOWN, out);
        cell->label = ns_text_end(&label);
    }
    free(keys.items);
    free(devices.items);
}

static int by_label(const void *left, const void *right)
{
    const ns_report_cell *a = left, *b = right;
    int sign = strcmp(a->family, b->family);
    return sign ? sign : ns_natural_order(a->label, b->label);
}

ns_report_cells ns_report_cells_group(const ns_records *records)
{
    member *members = NS_NEW(member, records->count);
    int count = 0;
    for (int i = 0; i < records->count; i++) {
        if (records->items[i].state != NS_RECORD_UNREADABLE)
            members[count++] = member_for(&records->items[i]);
    }
    ns_report_cells cells = {0};
    sort(members, count, by_config);
    for (int i = 0, length; i < count; i += length) {
        length = leading(members + i, count - i, by_config);
        split_sources(&cells, members + i, length);
    }
    for (int i = 0; i < count; i++)
        free(members[i].setup);
    free(members);
    for (int first = 0, end = 0; first < cells.count; first = end) {
        while (end < cells.count && are_namesakes(&cells.items[first], &cells.items[end]))
            end++;
        label_namesakes(cells.items + first, end - first);
    }
    if (cells.count > 0)
        qsort(cells.items, (size_t)cells.count, sizeof *cells.items, by_label);
    return cells;
}

void ns_report_cells_free(ns_report_cells *cells)
{
    for (int i = 0; i < cells->count; i++) {
        free(cells->items[i].runs.items);
        free(cells->items[i].label);
        free(cells->items[i].setup);
    }
    free(cells->items);
    *cells = (ns_report_cells){0};
}
