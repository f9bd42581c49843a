/* Charts, each one <svg> element with title, axes and legend. All texts may be users'. */
#ifndef NS_RENDER_PLOT_H
#define NS_RENDER_PLOT_H

#include <stdbool.h>
#include <stdio.h>

#define NS_MAX_TICKS 12

typedef struct {
    const char *title;
    double low, high; /* shown whatever the data; ignored unless low < high */
    bool whole;       /* ticks only at whole numbers */
    bool doubling;    /* logarithmic, with ticks at powers of two */
} ns_axis;

/* Round values that enclose [low, high]. Returns their count, which is at least 2. */
int ns_axis_ticks(const ns_axis *axis, double low, double high, double ticks[NS_MAX_TICKS]);

typedef enum {
    NS_TRACE_LINE,
    NS_TRACE_DOTS,  /* a cloud, with its name at its median */
    NS_TRACE_GUIDE, /* a dashed line in ink */
    NS_TRACE_RINGS, /* marks that single out points of another trace */
} ns_trace_style;

typedef struct {
    const char *name; /* NULL keeps it out of the legend */
    ns_trace_style style;
    int colour; /* beyond the palette, lines turn dashed and dots square */
    int count;
    const double *x, *y; /* a NaN leaves a gap */
} ns_trace;

void ns_plot_traces(FILE *out, const char *title, ns_axis x, ns_axis y, const ns_trace *traces,
                    int count);

typedef struct {
    const char *title, *down, *across;
    int rows, columns;
    const double *values; /* [rows][columns] */
    const char *const *row_names, *const *column_names;
} ns_grid;

/* Counts, shaded by their share of the row. Rows and columns are numbered; names are not used. */
void ns_plot_counts(FILE *out, const ns_grid *grid);

/* A bar for each row, divided into the shares of the columns, which sum to 1. */
void ns_plot_shares(FILE *out, const ns_grid *grid);

#endif
