#include "report/figures.h"

#include <math.h>
#include <string.h>

#include "core/file.h"
#include "core/memory.h"
#include "core/text.h"
#include "core/text_map.h"
#include "io/csv.h"
#include "render/markup.h"
#include "render/plot.h"
#include "train/folder.h"

#define MAX_CURVES 20
#define MAX_CURVE_POINTS 150
#define MAX_CLASSES 40
#define MAX_IMAGES 1000
#define MAX_GROUPS 20

#define BEGIN_ROW "<div class=\"plots\">\n"
#define END_ROW "</div>\n"

#define note(out, ...) \
    (fputs("<p class=\"note\">", out), ns_put_xml_format(out, __VA_ARGS__), fputs("</p>\n", out))

/* The columns that are read of a run's log, and of its clusters. The first two must be there. */
enum { STEP, LOSS, EPOCH, PHASE, SCORE, LOG_COLUMNS };
enum { X, Y, CLUSTER, CONCEPT, CLUSTER_COLUMNS };

typedef struct {
    int rows, columns;
    ns_text_list cells; /* [rows][columns]; "" in a column that the file lacks */
} run_table;

static const char *text_at(const run_table *table, int row, int column)
{
    return table->cells.texts[row * table->columns + column];
}

/* NaN for what is no number. */
static double number_at(const run_table *table, int row, int column)
{
    const char *text = text_at(table, row, column);
    double value;
    ns_error ignored;
    return *text && ns_cell_number("", text, &value, &ignored) == NS_OK ? value : NAN;
}

static ns_status read_rows(run_table *table, ns_csv *csv, ns_error *err)
{
    for (;; table->rows++) {
        const char *const *cells;
        bool cut_off = false;
        NS_TRY(ns_csv_next(csv, &cells, err));
        if (cells)
            NS_TRY(ns_csv_check_width(csv, &cut_off, err));
        if (!cells || cut_off)
            return NS_OK;
        for (int column = 0; column < table->columns; column++)
            ns_text_list_add(&table->cells, cells[column]);
    }
}

/* Each family has its own score, such as validation_acc_y. */
static void find_score(ns_csv *csv, ns_short_text *score)
{
    const char *title;
    for (int place = 0; (title = ns_csv_other_title(csv, place)) != NULL; place++) {
        if (strncasecmp(title, "validation_", 11) == 0) {
            snprintf(score->text, sizeof score->text, "%s", title);
            ns_csv_assign(csv, SCORE, place);
            return;
        }
    }
}

/* No rows if the run lacks the file or it cannot be read. Unless `score` is NULL, it holds
 * names[SCORE], and another validation_* column of the file takes that one's place. */
static run_table read_table(FILE *out, const ns_record *run, const char *file,
                            const char *const *names, int columns, ns_short_text *score)
{
    run_table table = {.columns = columns};
    char *path = ns_run_path(run->path, file);
    ns_csv *csv = NULL;
    ns_error err;
    ns_status status = ns_exists(path) ? ns_csv_open(&csv, path, names, columns, &err) : NS_OK;
    if (csv && !(ns_csv_has(csv, 0) && ns_csv_has(csv, 1)))
        status = ns_fail(&err, NS_BAD_INPUT, "%s: expected the columns %s and %s", path, names[0],
                         names[1]);
    if (csv && status == NS_OK) {
        if (score)
            find_score(csv, score);
        status = read_rows(&table, csv, &err);
    }
    ns_csv_close(csv);
    free(path);
    if (status != NS_OK) {
        ns_log_warning_text(err.message);
        note(out, "Left out: %s", err.message);
        ns_text_list_free(&table.cells);
        table.rows = 0;
    }
    return table;
}

static void free_traces(ns_trace *traces, int count)
{
    for (int i = 0; i < count; i++) {
        free((char *)traces[i].name);
        free((double *)traces[i].x);
        free((double *)traces[i].y);
    }
}

typedef struct {
    const ns_record *run;
    run_table table;
} run_log;

typedef struct {
    const char *title;
    bool of_proxy;
    int across, up; /* columns */
    ns_axis x, y;
} curve_kind;

/* Sets *thinned if it leaves points out. Where a phase counts anew, the line breaks. */
static ns_trace curve(const run_log *log, const curve_kind *kind, bool *thinned)
{
    const run_table *table = &log->table;
    int count = 0, *rows = NS_NEW(int, table->rows);
    int across = kind->across, up = kind->up;
    for (int row = 0; row < table->rows; row++) {
        const char *name = text_at(table, row, PHASE);
        if ((strcmp(name, "proxy") == 0) == kind->of_proxy && strcmp(name, "plain") != 0 &&
            isfinite(number_at(table, row, across) + number_at(table, row, up)))
            rows[count++] = row;
    }
    int kept = NS_MIN(count, MAX_CURVE_POINTS), length = 0;
    *thinned |= kept < count;
    double *x = NS_NEW(double, 2 * kept), *y = NS_NEW(double, 2 * kept);
    for (int i = 0; i < kept; i++) {
        int row = rows[kept > 1 ? (int64_t)i * (count - 1) / (kept - 1) : 0];
        double at = number_at(table, row, across);
        if (length > 0 && at < x[length - 1]) {
            x[length] = y[length] = NAN;
            length++;
        }
        x[length] = at;
        y[length++] = number_at(table, row, up);
    }
    free(rows);
    bool finished = log->run->state == NS_RECORD_FINISHED;
    char *name = ns_format("seed %.20s%s%s", ns_record_seed(log->run), finished ? "" : ", ",
                           finished ? "" : ns_record_state_names[log->run->state]);
    return (ns_trace){.name = name, .count = length, .x = x, .y = y};
}

static void plot_curves(FILE *out, const run_log *logs, int count, const curve_kind *kind,
                        bool *thinned)
{
    ns_trace traces[MAX_CURVES];
    int drawn = 0;
    for (int i = 0; i < count; i++) {
        traces[drawn] = curve(&logs[i], kind, thinned);
        traces[drawn].colour = i;
        if (traces[drawn].count > 0)
            drawn++;
        else
            free_traces(&traces[drawn], 1);
    }
    if (drawn > 0)
        ns_plot_traces(out, kind->title, kind->x, kind->y, traces, drawn);
    free_traces(traces, drawn);
}

void ns_draw_curves(FILE *out, const ns_report_cell *cell)
{
    run_log logs[MAX_CURVES];
    ns_short_text score;
    const char *const names[LOG_COLUMNS] = {"step", "loss", "epoch", "phase", score.text};
    int count = 0, tried = 0;
    for (; tried < cell->runs.count && count < MAX_CURVES; tried++) {
        logs[count].run = cell->runs.items[tried];
        if (count == 0) /* the first log with rows names the score for all */
            score = (ns_short_text){"validation_loss"};
        logs[count].table = read_table(out, logs[count].run, NS_RUN_LOG, names, LOG_COLUMNS,
                                       count == 0 ? &score : NULL);
        count += logs[count].table.rows > 0;
    }
    if (count == 0)
        return;
    const ns_axis steps = {"step", .high = 1, .whole = true};
    const curve_kind kinds[] = {
        {"Training loss", false, STEP, LOSS, steps, {.title = "loss"}},
        {"Validation",
         false,
         STEP,
         SCORE,
         steps,
         {score.text, .high = strstr(score.text, "_acc") ? 1 : 0}},
        {"Proxy loss", true, EPOCH, LOSS, {"epoch", .high = 1, .whole = true}, {.title = "loss"}},
    };
    bool thinned = false;
    fputs(BEGIN_ROW, out);
    for (int i = 0; i < NS_COUNT(kinds); i++)
        plot_curves(out, logs, count, &kinds[i], &thinned);
    fputs(END_ROW, out);
    if (tried < cell->runs.count)
        note(out, "Left out: the curves of the last %d of %d runs.", cell->runs.count - tried,
             cell->runs.count);
    if (thinned)
        note(out, "Curves are thinned to %d points.", MAX_CURVE_POINTS);
    for (int i = 0; i < count; i++)
        ns_text_list_free(&logs[i].table.cells);
}

static bool fits(const ns_field *matrix)
{
    return matrix->rows <= MAX_CLASSES && matrix->columns <= MAX_CLASSES;
}

static void plot_matrix(FILE *out, const ns_field *matrix, const char *title, const char *down,
                        const char *across)
{
    ns_plot_counts(out, &(ns_grid){title, down, across, matrix->rows, matrix->columns,
                                   .values = matrix->matrix});
}

typedef struct {
    const ns_record *run;
    const ns_field *matrix;
    double correct; /* the share on the diagonal */
} confusion;

static int by_correct(const void *left, const void *right)
{
    const confusion *a = left, *b = right;
    if (a->correct != b->correct)
        return a->correct < b->correct ? -1 : 1;
    return ns_natural_order(a->run->path, b->run->path);
}

static double diagonal_share(const ns_field *matrix)
{
    double diagonal = 0, total = 0;
    for (int i = 0; i < matrix->rows * matrix->columns; i++) {
        total += matrix->matrix[i];
        diagonal += i / matrix->columns == i % matrix->columns ? matrix->matrix[i] : 0;
    }
    return isfinite(diagonal / total) ? diagonal / total : 0;
}

/* Runs are not summed: each may have taken another shortcut. */
void ns_draw_confusions(FILE *out, const ns_report_cell *cell)
{
    confusion *all = NS_NEW(confusion, cell->runs.count);
    int count = 0, too_large = 0;
    for (int i = 0; i < cell->runs.count; i++) {
        const ns_record *run = cell->runs.items[i];
        const ns_field *matrix = ns_field_find(&run->metrics, "test.confusion");
        if (matrix && !fits(matrix))
            too_large++;
        else if (matrix && matrix->rows > 0)
            all[count++] = (confusion){run, matrix, diagonal_share(matrix)};
    }
    qsort(all, (size_t)count, sizeof *all, by_correct);
    fputs(count > 0 ? BEGIN_ROW : "", out);
    for (int i = 0; i < count; i++) {
        if (i != 0 && i != count / 2 && i != count - 1)
            continue;
        char *title = ns_format("Test confusion, seed %.10s: %.1f%% right",
                                ns_record_seed(all[i].run), 100 * all[i].correct);
        plot_matrix(out, all[i].matrix, title, "true concept", "predicted concept");
        free(title);
    }
    fputs(count > 0 ? END_ROW : "", out);
    if (count > 3)
        note(out, "These are the worst, the median and the best of %d confusion matrices.", count);
    if (too_large > 0)
        note(out, "Left out: confusion matrices of more than %d concepts.", MAX_CLASSES);
    free(all);
}

/* A negative or blank group means that it is not known. */
static const char *group_of(const run_table *table, int row, int column)
{
    const char *text = text_at(table, row, column);
    return *text && *text != '-' ? text : NULL;
}

/* Returns false if there are too many groups to tell apart, and their colours repeat. */
static bool plot_images(FILE *out, const run_table *table, int column, const char *title)
{
    int rows = NS_MIN(table->rows, MAX_IMAGES);
    ns_tally groups = {0};
    for (int row = 0; row < rows; row++)
        ns_tally_add(&groups, group_of(table, row, column));
    ns_trace traces[MAX_GROUPS];
    int count = NS_MIN(groups.count, MAX_GROUPS);
    for (int t = 0; t < count; t++) {
        double *x = NS_NEW(double, rows), *y = NS_NEW(double, rows);
        int length = 0;
        for (int row = 0; row < rows; row++) {
            const char *group = group_of(table, row, column);
            if (group && ns_tally_find(&groups, group) % MAX_GROUPS == t) {
                x[length] = number_at(table, row, X);
                y[length++] = number_at(table, row, Y);
            }
        }
        char *name = count == groups.count ? ns_format("%s", groups.items[t].text) : NULL;
        traces[t] = (ns_trace){name, NS_TRACE_DOTS, t, length, x, y};
    }
    if (count > 0)
        ns_plot_traces(out, title, (ns_axis){.title = "projection x"},
                       (ns_axis){.title = "projection y"}, traces, count);
    free_traces(traces, count);
    free(groups.items);
    return count == groups.count;
}

static const ns_record *least_pure(const ns_report_cell *cell, int *candidates)
{
    const ns_record *chosen = NULL;
    *candidates = 0;
    for (int i = 0; i < cell->runs.count; i++) {
        const ns_record *run = cell->runs.items[i];
        bool has_clusters = ns_field_find(&run->metrics, "proxy.confusion") ||
                            ns_folder_has(run->path, NS_RUN_CLUSTERS);
        if (!has_clusters || run->state != NS_RECORD_FINISHED)
            continue;
        ++*candidates;
        if (!chosen || ns_field_number(&run->metrics, "proxy.purity") <
                           ns_field_number(&chosen->metrics, "proxy.purity"))
            chosen = run;
    }
    return chosen;
}

void ns_draw_clusters(FILE *out, const ns_report_cell *cell)
{
    int candidates;
    const ns_record *run = least_pure(cell, &candidates);
    if (!run)
        return;
    static const char *const names[CLUSTER_COLUMNS] = {"x", "y", "cluster", "concept"};
    run_table table = read_table(out, run, NS_RUN_CLUSTERS, names, CLUSTER_COLUMNS, NULL);
    fputs(BEGIN_ROW, out);
    bool distinct = plot_images(out, &table, CLUSTER, "Pictures by cluster");
    distinct &= plot_images(out, &table, CONCEPT, "Pictures by true concept");
    const ns_field *matrix = ns_field_find(&run->metrics, "proxy.confusion");
    if (matrix && matrix->rows > 0 && fits(matrix))
        plot_matrix(out, matrix, "Concepts in each cluster", "cluster", "true concept");
    fputs(END_ROW, out);
    double purity = ns_field_number(&run->metrics, "proxy.purity");
    if (isfinite(purity) && candidates > 1)
        note(out, "These clusters are of seed %s, whose purity of %.3f is the lowest of %d runs.",
             ns_record_seed(run), purity, candidates);
    else
        note(out, "These clusters are of seed %s.", ns_record_seed(run));
    if (table.rows > MAX_IMAGES)
        note(out, "Left out: all but the first %d pictures.", MAX_IMAGES);
    if (!distinct)
        note(out, "With more than %d groups, the colours repeat.", MAX_GROUPS);
    if (matrix && !fits(matrix))
        note(out, "Left out: the matrix of more than %d clusters or concepts.", MAX_CLASSES);
    ns_text_list_free(&table.cells);
}

static void plot_against_ideal(FILE *out, const ns_scaling_series *series, bool efficiency)
{
    int count = series->count;
    double *ranks = NS_NEW(double, 4 * count), *measured = ranks + count;
    double *ideal = measured + count, *crowded = ideal + count;
    bool any_crowded = false;
    for (int i = 0; i < count; i++) {
        const ns_scaling_point *point = &series->points[i];
        ranks[i] = point->ranks;
        measured[i] = efficiency ? point->efficiency : point->speed_up;
        ideal[i] = efficiency ? 1 : ranks[i] / ranks[0];
        crowded[i] = point->oversubscribed ? measured[i] : NAN;
        any_crowded |= point->oversubscribed;
    }
    const ns_trace traces[] = {{"ideal", NS_TRACE_GUIDE, 0, count, ranks, ideal},
                               {"measured", NS_TRACE_LINE, 0, count, ranks, measured},
                               {"oversubscribed", NS_TRACE_RINGS, 6, count, ranks, crowded}};
    char *title = ns_format("against %s", ns_plural(series->points->ranks, "rank").text);
    ns_axis up = {title, .high = efficiency ? 1 : 0, .doubling = !efficiency};
    ns_plot_traces(out, efficiency ? "Efficiency" : "Speed-up",
                   (ns_axis){"ranks", .doubling = true}, up, traces, any_crowded ? 3 : 2);
    free(title);
    free(ranks);
}

static void plot_step_time(FILE *out, const ns_scaling_series *series)
{
    double *shares = NS_NEW(double, NS_STEP_PARTS * series->count);
    char **names = NS_NEW(char *, series->count);
    bool known = false;
    for (int i = 0; i < series->count; i++) {
        const ns_scaling_point *point = &series->points[i];
        memcpy(shares + i * NS_STEP_PARTS, point->shares, sizeof point->shares);
        names[i] = ns_format("%d", point->ranks);
        known |= isfinite(point->shares[0]);
    }
    if (known)
        ns_plot_shares(out, &(ns_grid){"Where a step's time goes", "ranks", "share of the time",
                                       series->count, NS_STEP_PARTS, shares,
                                       (const char *const *)names, ns_step_part_names});
    for (int i = 0; i < series->count; i++)
        free(names[i]);
    free(names);
    free(shares);
}

void ns_draw_scaling(FILE *out, const ns_scaling_series *series)
{
    fputs(BEGIN_ROW, out);
    plot_against_ideal(out, series, false);
    plot_against_ideal(out, series, true);
    plot_step_time(out, series);
    fputs(END_ROW, out);
}
