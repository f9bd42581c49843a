#include "render/plot.h"

#include <math.h>

#include "core/memory.h"
#include "core/text.h"
#include "render/svg.h"

#define WIDTH 372.0
#define LEFT 62.0
#define RIGHT (WIDTH - 20)
#define TOP 32.0
#define BOTTOM 212.0
#define LEGEND_TOP (BOTTOM + 54)
#define LEGEND_LINE 17.0
#define SWATCH 18.0
#define MAX_MARKED_POINTS 12 /* a line with more has no marks */
#define MAX_VALUE 1e30       /* beyond it a run has diverged, and ranges would overflow */

static const ns_paint frame = {.stroke = NS_SVG_INK, .opacity = 0.55};
static const ns_paint grid_line = {.stroke = NS_SVG_INK, .opacity = 0.12};
static const ns_lettering centred = {.anchor = NS_ANCHOR_MIDDLE};
static const ns_lettering flush_right = {.anchor = NS_ANCHOR_END};
static const ns_lettering upwards = {.anchor = NS_ANCHOR_MIDDLE, .upwards = true};

/* 1, 2 or 5 times a power of ten. */
static double round_step(double least)
{
    double power = pow(10, floor(log10(least))), rest = least / power - 1e-9;
    return power * (rest <= 1 ? 1 : rest <= 2 ? 2 : rest <= 5 ? 5 : 10);
}

int ns_axis_ticks(const ns_axis *axis, double low, double high, double ticks[NS_MAX_TICKS])
{
    if (axis->doubling) {
        low = log2(low);
        high = log2(high);
    }
    if (high - low <= 1e-5 * fabs(high) + 1 / MAX_VALUE) {
        double margin = fabs(high) > 1 / MAX_VALUE ? 0.1 * fabs(high) : 1;
        low -= margin;
        high += margin;
    }
    double step = axis->doubling ? ceil((high - low) / 8) : round_step((high - low) / 6);
    if (axis->whole)
        step = fmax(step, 1);
    double first = floor(low / step + 1e-9), last = ceil(high / step - 1e-9);
    int count = (int)fmax(last - first, 1) + 1;
    for (int i = 0; i < count; i++)
        ticks[i] = axis->doubling ? exp2((first + i) * step) : (first + i) * step;
    return count;
}

typedef struct {
    ns_axis axis;
    double from, to; /* pixels of the first and last tick */
    int count;
    double ticks[NS_MAX_TICKS];
} ruler;

static bool can_show(const ns_axis *axis, double value)
{
    return fabs(value) < MAX_VALUE && (!axis->doubling || value > 0);
}

static ruler fit_ruler(ns_axis axis, bool vertical, const ns_trace *traces, int count)
{
    ruler fitted = {.axis = axis, .from = vertical ? BOTTOM : LEFT, .to = vertical ? TOP : RIGHT};
    double low = axis.low < axis.high ? axis.low : NAN;
    double high = axis.low < axis.high ? axis.high : NAN;
    for (int t = 0; t < count; t++) {
        const double *values = vertical ? traces[t].y : traces[t].x;
        for (int i = 0; i < traces[t].count; i++) {
            if (can_show(&axis, values[i])) {
                low = fmin(low, values[i]);
                high = fmax(high, values[i]);
            }
        }
    }
    fitted.count = ns_axis_ticks(&axis, isnan(low) ? 1 : low, isnan(low) ? 2 : high, fitted.ticks);
    return fitted;
}

static double pixel(const ruler *along, double value)
{
    double first = along->ticks[0], last = along->ticks[along->count - 1];
    if (!can_show(&along->axis, value))
        return NAN;
    double share = along->axis.doubling ? log(value / first) / log(last / first)
                                        : (value - first) / (last - first);
    return along->from + share * (along->to - along->from);
}

static ns_short_text tick_text(const ruler *along, int tick)
{
    ns_short_text out;
    double value = along->ticks[tick], step = along->ticks[1] - along->ticks[0];
    double largest = fmax(fabs(along->ticks[0]), fabs(along->ticks[along->count - 1]));
    int decimals = (int)fmax(0, ceil(-log10(step) - 1e-6));
    if (along->axis.doubling || decimals > 5 || largest >= 1e8)
        snprintf(out.text, sizeof out.text, "%.5g", value);
    else if (step >= 1000 && largest >= 20000 && value != 0)
        snprintf(out.text, sizeof out.text, "%.0fk", value / 1000);
    else
        snprintf(out.text, sizeof out.text, "%.*f", decimals, value);
    return out;
}

static void draw_x_axis(FILE *out, const ruler *x)
{
    for (int i = 0; i < x->count; i++) {
        double at = x->from + (x->to - x->from) * i / (x->count - 1);
        ns_svg_line(out, at, TOP, at, BOTTOM, grid_line);
        ns_svg_line(out, at, BOTTOM, at, BOTTOM + 4, frame);
        ns_svg_text(out, at, BOTTOM + 14, centred, tick_text(x, i).text);
    }
    ns_svg_line(out, LEFT, BOTTOM, RIGHT, BOTTOM, frame);
    ns_svg_text(out, (LEFT + RIGHT) / 2, BOTTOM + 32, centred, x->axis.title);
}

static void draw_y_axis(FILE *out, const ruler *y)
{
    for (int i = 0; i < y->count; i++) {
        double at = y->from + (y->to - y->from) * i / (y->count - 1);
        ns_svg_line(out, LEFT, at, RIGHT, at, grid_line);
        ns_svg_line(out, LEFT - 4, at, LEFT, at, frame);
        ns_svg_text(out, LEFT - 7, at, flush_right, tick_text(y, i).text);
    }
    ns_svg_line(out, LEFT, TOP, LEFT, BOTTOM, frame);
    ns_svg_text(out, 8, (TOP + BOTTOM) / 2, upwards, y->axis.title);
}

static void begin_chart(FILE *out, double height, const char *title)
{
    ns_svg_begin(out, WIDTH, height, title);
    ns_svg_text(out, (LEFT + RIGHT) / 2, 13, (ns_lettering){NS_ANCHOR_MIDDLE, .bold = true}, title);
}

static ns_paint trace_paint(const ns_trace *trace)
{
    const char *colour = ns_svg_colour(trace->colour);
    switch (trace->style) {
    case NS_TRACE_DOTS:
        return (ns_paint){.stroke = colour, .width = 3.5, .opacity = 0.85};
    case NS_TRACE_GUIDE:
        return (ns_paint){.stroke = NS_SVG_INK, .opacity = 0.7, .dashed = true};
    case NS_TRACE_RINGS:
        return (ns_paint){.stroke = colour, .width = 1.6};
    default:
        return (ns_paint){
            .stroke = colour, .width = 1.6, .dashed = trace->colour >= NS_SVG_COLOURS};
    }
}

/* Returns the chart's height. With no stream it only measures. */
static double draw_legend(FILE *out, const ns_trace *traces, int count)
{
    const double margin = 20;
    double x = margin, y = LEGEND_TOP;
    for (const ns_trace *trace = traces; trace < traces + count; trace++) {
        if (!trace->name)
            continue;
        double swatch = trace->style == NS_TRACE_DOTS ? SWATCH / 2 : SWATCH;
        double width = swatch + 4 + ns_svg_text_width(trace->name), middle = swatch / 2;
        if (x > margin && x + width > WIDTH) {
            x = margin;
            y += LEGEND_LINE;
        }
        if (out) {
            ns_paint paint = trace_paint(trace);
            if (trace->style == NS_TRACE_DOTS)
                ns_svg_dots(out, &(double){x + middle}, &y, 1, trace->colour >= NS_SVG_COLOURS,
                            (ns_paint){.stroke = paint.stroke, .width = swatch});
            else if (trace->style == NS_TRACE_RINGS)
                ns_svg_circle(out, x + middle, y, 6, paint);
            else
                ns_svg_line(out, x, y, x + swatch, y, paint);
            ns_svg_text(out, x + swatch + 4, y, (ns_lettering){0}, trace->name);
        }
        x += width + 10;
    }
    return y + LEGEND_LINE;
}

static void draw_trace(FILE *out, const ns_trace *trace, const ruler *across, const ruler *up)
{
    double *x = NS_NEW(double, trace->count), *y = NS_NEW(double, trace->count);
    for (int i = 0; i < trace->count; i++) {
        x[i] = pixel(across, trace->x[i]);
        y[i] = pixel(up, trace->y[i]);
    }
    ns_paint paint = trace_paint(trace);
    if (trace->style == NS_TRACE_DOTS) {
        ns_svg_dots(out, x, y, trace->count, trace->colour >= NS_SVG_COLOURS, paint);
    } else if (trace->style == NS_TRACE_RINGS) {
        for (int i = 0; i < trace->count; i++) {
            if (isfinite(x[i] + y[i]))
                ns_svg_circle(out, x[i], y[i], 6, paint);
        }
    } else {
        ns_svg_polyline(out, x, y, trace->count, paint);
    }
    if (trace->style == NS_TRACE_LINE && trace->count <= MAX_MARKED_POINTS)
        ns_svg_dots(out, x, y, trace->count, false, (ns_paint){.stroke = paint.stroke, .width = 5});
    free(x);
    free(y);
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median_pixel(const ruler *along, const double *values, int count)
{
    double *pixels = NS_NEW(double, count);
    int shown = 0;
    for (int i = 0; i < count; i++) {
        if (can_show(&along->axis, values[i]))
            pixels[shown++] = pixel(along, values[i]);
    }
    qsort(pixels, (size_t)shown, sizeof *pixels, ascending);
    double median = shown > 0 ? pixels[shown / 2] : NAN;
    free(pixels);
    return median;
}

void ns_plot_traces(FILE *out, const char *title, ns_axis x, ns_axis y, const ns_trace *traces,
                    int count)
{
    ruler across = fit_ruler(x, false, traces, count), up = fit_ruler(y, true, traces, count);
    begin_chart(out, draw_legend(NULL, traces, count), title);
    draw_x_axis(out, &across);
    draw_y_axis(out, &up);
    for (int t = 0; t < count; t++)
        draw_trace(out, &traces[t], &across, &up);
    for (const ns_trace *trace = traces; trace < traces + count; trace++) {
        if (trace->style != NS_TRACE_DOTS || !trace->name)
            continue;
        double at_x = median_pixel(&across, trace->x, trace->count);
        double at_y = median_pixel(&up, trace->y, trace->count);
        if (isfinite(at_x + at_y))
            ns_svg_text(out, at_x, at_y,
                        (ns_lettering){NS_ANCHOR_MIDDLE, .bold = true, .halo = true}, trace->name);
    }
    draw_legend(out, traces, count);
    ns_svg_end(out);
}

static ns_short_text count_text(double count)
{
    ns_short_text out;
    snprintf(out.text, sizeof out.text, count < 1e6 ? "%.0f" : "%.2g", count);
    return out;
}

static void draw_shade_key(FILE *out, double x, double top, double bottom)
{
    const int steps = 10;
    double height = (bottom - top) / steps;
    for (int i = 0; i < steps; i++)
        ns_svg_rect(out, x, top + i * height, 8, height,
                    (ns_paint){.fill = ns_svg_colour(0), .opacity = 1 - (i + 0.5) / steps});
    ns_svg_rect(out, x, top, 8, bottom - top, frame);
    ns_svg_text(out, x + 12, top + 4, (ns_lettering){.size = 10}, "100%");
    ns_svg_text(out, x + 12, bottom - 4, (ns_lettering){.size = 10}, "0");
    ns_svg_text(out, x + 19, (top + bottom) / 2,
                (ns_lettering){NS_ANCHOR_MIDDLE, .size = 10, .upwards = true}, "share of the row");
}

void ns_plot_counts(FILE *out, const ns_grid *grid)
{
    const double left = 50, right = WIDTH - 58, bottom = BOTTOM + 20;
    double width = (right - left) / grid->columns, height = (bottom - TOP) / grid->rows;
    double largest = 0;
    for (int i = 0; i < grid->rows * grid->columns; i++)
        largest = fmax(largest, grid->values[i]);
    double fitting = NS_SVG_FONT * (width - 1) / ns_svg_text_width(count_text(largest).text);
    ns_lettering digits = {NS_ANCHOR_MIDDLE, .size = fmin(fmin(fitting, height - 2), NS_SVG_FONT)};
    begin_chart(out, bottom + 48, grid->title);
    for (int row = 0; row < grid->rows; row++) {
        const double *counts = grid->values + row * grid->columns;
        double total = 0, y = TOP + row * height;
        for (int column = 0; column < grid->columns; column++)
            total += counts[column];
        for (int column = 0; column < grid->columns; column++) {
            double x = left + column * width, share = counts[column] / total;
            if (share >= 0.005)
                ns_svg_rect(out, x, y, width, height,
                            (ns_paint){.fill = ns_svg_colour(0), .opacity = fmin(share, 1)});
            if (counts[column] > 0 && digits.size >= 8)
                ns_svg_text(out, x + width / 2, y + height / 2, digits,
                            count_text(counts[column]).text);
        }
        if (row % (int)ceil(13 / height) == 0)
            ns_svg_text(out, left - 6, y + height / 2, flush_right, count_text(row).text);
    }
    for (int column = 0; column < grid->columns; column += (int)ceil(20 / width))
        ns_svg_text(out, left + (column + 0.5) * width, bottom + 12, centred,
                    count_text(column).text);
    ns_svg_rect(out, left, TOP, right - left, bottom - TOP, frame);
    ns_svg_text(out, (left + right) / 2, bottom + 30, centred, grid->across);
    ns_svg_text(out, 16, (TOP + bottom) / 2, upwards, grid->down);
    draw_shade_key(out, right + 8, TOP, bottom);
    ns_svg_end(out);
}

void ns_plot_shares(FILE *out, const ns_grid *grid)
{
    ruler across = fit_ruler((ns_axis){grid->across, .high = 1}, false, NULL, 0);
    ns_trace *legend = NS_NEW(ns_trace, grid->columns);
    for (int column = 0; column < grid->columns; column++)
        legend[column] = (ns_trace){grid->column_names[column], NS_TRACE_DOTS, .colour = column};
    begin_chart(out, draw_legend(NULL, legend, grid->columns), grid->title);
    draw_x_axis(out, &across);
    double pitch = (BOTTOM - TOP) / grid->rows, thickness = fmin(0.7 * pitch, 32);
    for (int row = 0; row < grid->rows; row++) {
        double x = LEFT, y = TOP + (row + 0.5) * pitch;
        for (int column = 0; column < grid->columns; column++) {
            double width = (RIGHT - LEFT) * grid->values[row * grid->columns + column];
            if (!(width > 0 && x + width < RIGHT + 1))
                continue;
            ns_svg_rect(out, x, y - thickness / 2, width, thickness,
                        (ns_paint){.fill = ns_svg_colour(column)});
            x += width;
        }
        if (row % (int)ceil(13 / pitch) == 0)
            ns_svg_text(out, LEFT - 7, y, flush_right, grid->row_names[row]);
    }
    ns_svg_text(out, 8, (TOP + BOTTOM) / 2, upwards, grid->down);
    draw_legend(out, legend, grid->columns);
    ns_svg_end(out);
    free(legend);
}
