/* Direct NHWC convolutions, for channel counts that fill the vectors; others go through im2col,
 * and some through Winograd's transform.
 *
 * All three passes are one matrix product whose left side is read in place from a tile of padded
 * images: tap k of output pixel p lies at pixel_at[p] + tap_at[k]. Threads take whole images. */
#include "cpu/simd/conv.h"
#include "cpu/simd/product.h"

#define TILE_FLOATS (96 * 1024)

#if NS_LANES == 16
#define OTHERWISE(entry, im2col) ((ns_cpu *)backend)->narrow.entry
#else
#define OTHERWISE(entry, im2col) NS_SIMD_NAME(im2col)
#endif

/* A call's tiles, index tables and scratch. */
typedef struct {
    const ns_conv_shape *s;
    int parts, tile_images, pixels, patch;
    int64_t line, padded_size;     /* floats in a padded row and image */
    int32_t *pixel_at, *output_at; /* [tile_images · pixels], into the padded tile and into y */
    int32_t *tap_at, *packed_at;   /* [patch], into the padded tile and into a panel */
    int32_t *channel_at;           /* [out_c] */
    float *shared, *own;           /* own[parts][own_size] starts with the padded tile */
    int64_t tile_size, own_size;
} layout;

static void fill_tables(const layout *l)
{
    const ns_conv_shape *s = l->s;
    int32_t *at = l->pixel_at;
    for (int image = 0; image < l->tile_images; image++) {
        for (int64_t y = 0; y < s->out_h; y++) {
            for (int64_t x = 0; x < s->out_w; x++)
                *at++ = (int32_t)(image * l->padded_size + (y * l->line + x * s->in_c) * s->stride);
        }
    }
    at = l->tap_at;
    for (int y = 0; y < s->kernel; y++) {
        for (int k = 0; k < s->kernel * s->in_c; k++)
            *at++ = (int32_t)(y * l->line + k);
    }
    fill_steps(l->output_at, (int64_t)l->tile_images * l->pixels, s->out_c);
    fill_steps(l->packed_at, l->patch, PANEL);
    fill_steps(l->channel_at, s->out_c, 1);
}

/* Packed weights are shared; for the filter's gradient each part has its own sum and a y panel. */
static layout plan(ns_backend *backend, const ns_conv_shape *s, bool for_filter)
{
    layout l = {.s = s,
                .pixels = s->out_h * s->out_w,
                .patch = s->kernel * s->kernel * s->in_c,
                .line = (int64_t)(s->in_w + 2 * s->pad) * s->in_c};
    l.padded_size = (s->in_h + 2 * s->pad) * l.line;
    l.parts = ns_cpu_threads_for(backend, (int64_t)s->images * l.pixels * l.patch, s->images);
    int64_t fitting = TILE_FLOATS / (l.padded_size + (int64_t)l.pixels * s->out_c);
    l.tile_images = (int)NS_MAX(1, fitting >= ROWS ? fitting / ROWS * ROWS : fitting);
    l.tile_size = ns_cpu_padded(l.tile_images * l.padded_size);

    int64_t tile_pixels = (int64_t)l.tile_images * l.pixels, weights = (int64_t)s->out_c * l.patch;
    int64_t tables = ns_cpu_padded(2 * (tile_pixels + l.patch) + s->out_c);
    int64_t shared = for_filter ? 0 : ns_cpu_padded(weights);
    l.own_size = l.tile_size + (for_filter ? ns_cpu_padded(weights + tile_pixels * PANEL) : 0);
    float *scratch = ns_cpu_scratch(backend, tables + shared + l.parts * l.own_size);
    l.pixel_at = (int32_t *)scratch;
    l.output_at = l.pixel_at + tile_pixels;
    l.tap_at = l.output_at + tile_pixels;
    l.packed_at = l.tap_at + l.patch;
    l.channel_at = l.packed_at + l.patch;
    l.shared = scratch + tables;
    l.own = l.shared + shared;
    fill_tables(&l);
    return l;
}

/* Runs the statement for each tile of the part: images first..first + count − 1. */
#define FOR_TILES(l, part, first, count)                                        \
    for (int64_t first = ns_share_begin((l).s->images, part, (l).parts), count, \
                 end = ns_share_begin((l).s->images, (part) + 1, (l).parts);    \
         (count = NS_MIN((l).tile_images, end - first)) > 0; first += count)

/* Copies images into the middle of the padded tile, or adds that middle to them. */
static void move_images(const layout *l, float *x, int64_t first, int64_t count, float *tile,
                        bool out)
{
    const ns_conv_shape *s = l->s;
    int length = s->in_w * s->in_c;
    float *row = x + first * s->in_h * length;
    for (int64_t image = 0; image < count; image++) {
        float *padded = tile + image * l->padded_size + s->pad * (l->line + s->in_c);
        for (int y = 0; y < s->in_h; y++, row += length, padded += l->line) {
            if (out)
                ns_move_run(row, padded, length, true);
            else
                ns_move_run(padded, row, length, false);
        }
    }
}

static void pack_columns(float *panel, const float *from, int64_t rows, int64_t stride)
{
    for (int64_t row = 0; row < rows; row++)
        ns_move_run(panel + row * PANEL, from + row * stride, PANEL, false);
}

/* The block is shaped for sixteen registers with FMA. Elsewhere OpenBLAS knows better. */
static bool is_direct(const ns_conv_shape *s, int vector_side)
{
    double padded = (double)(s->in_h + 2 * s->pad) * (s->in_w + 2 * s->pad) * s->in_c;
    return padded < INT32_MAX && vector_side % PANEL == 0 && NS_LANES >= 8;
}

static void conv(ns_backend *backend, const ns_conv_shape *s, const float *x, const float *w,
                 const float *bias, float *y)
{
    if (NS_SIMD_NAME(ns_winograd)(backend, s, NS_FORWARD_PASS, (float *)x, (float *)w, bias, y))
        return;
    if (!is_direct(s, s->out_c)) {
        OTHERWISE(conv, ns_im2col_conv)(backend, s, x, w, bias, y);
        return;
    }
    layout l = plan(backend, s, false);
    NS_FOR_PARTS(part, l.parts)
    for (int64_t channel = (int64_t)part * PANEL; channel < s->out_c;
         channel += (int64_t)l.parts * PANEL)
        pack_rows(l.shared + channel * l.patch, w + channel * l.patch, l.patch);
    NS_FOR_PARTS(part, l.parts)
    {
        float *tile = memset(l.own + part * l.own_size, 0, (size_t)l.tile_size * sizeof(float));
        FOR_TILES(l, part, first, count)
        {
            move_images(&l, (float *)x, first, count, tile, false);
            for (int64_t channel = 0; channel < s->out_c; channel += PANEL)
                multiply((product){tile, l.shared + channel * l.patch, l.pixel_at, l.tap_at,
                                   l.output_at, (int)count * l.pixels, l.patch,
                                   bias ? bias + channel : no_start,
                                   y + first * l.pixels * s->out_c + channel});
        }
    }
}

static void conv_adjoint(ns_backend *backend, const ns_conv_shape *s, const float *y,
                         const float *w, const float *bias, float *x)
{
    if (NS_SIMD_NAME(ns_winograd)(backend, s, NS_ADJOINT_PASS, x, (float *)w, bias, (float *)y))
        return;
    if (!is_direct(s, s->kernel * s->in_c)) {
        OTHERWISE(conv_adjoint, ns_im2col_adjoint)(backend, s, y, w, bias, x);
        return;
    }
    layout l = plan(backend, s, false);
    int64_t in_pixels = (int64_t)s->in_h * s->in_w;
    for (int64_t k = 0; k < l.patch; k += PANEL)
        pack_columns(l.shared + k * s->out_c, w + k, s->out_c, l.patch);
    NS_FOR_PARTS(part, l.parts)
    FOR_TILES(l, part, first, count)
    {
        float *tile = memset(l.own + part * l.own_size, 0, (size_t)l.tile_size * sizeof(float));
        for (int64_t k = 0; k < l.patch; k += PANEL)
            multiply((product){y + first * l.pixels * s->out_c, l.shared + k * s->out_c,
                               l.output_at, l.channel_at, l.pixel_at, (int)count * l.pixels,
                               s->out_c, NULL, tile + l.tap_at[k]});
        ns_start_with_bias(x + first * in_pixels * s->in_c, count * in_pixels, s->in_c, bias);
        move_images(&l, x, first, count, tile, true);
    }
}

static void conv_filter_grad(ns_backend *backend, const ns_conv_shape *s, const float *x,
                             const float *y, float *dw)
{
    if (NS_SIMD_NAME(ns_winograd)(backend, s, NS_FILTER_PASS, (float *)x, dw, NULL, (float *)y))
        return;
    if (!is_direct(s, s->out_c)) {
        OTHERWISE(conv_filter_grad, ns_im2col_filter_grad)(backend, s, x, y, dw);
        return;
    }
    layout l = plan(backend, s, true);
    int weights = s->out_c * l.patch;
    NS_FOR_PARTS(part, l.parts)
    {
        float *tile = memset(l.own + part * l.own_size, 0, (size_t)l.own_size * sizeof(float));
        float *sums = tile + l.tile_size, *panel = sums + weights;
        FOR_TILES(l, part, first, count)
        {
            move_images(&l, (float *)x, first, count, tile, false);
            for (int64_t channel = 0; channel < s->out_c; channel += PANEL) {
                pack_columns(panel, y + first * l.pixels * s->out_c + channel, count * l.pixels,
                             s->out_c);
                multiply((product){tile, panel, l.tap_at, l.pixel_at, l.packed_at, l.patch,
                                   (int)count * l.pixels, NULL, sums + channel * l.patch});
            }
        }
    }
    float *sums = l.own + l.tile_size;
    for (int part = 1; part < l.parts; part++)
        ns_move_run(sums, sums + part * l.own_size, weights, true);
    for (int64_t channel = 0; channel < s->out_c; channel++) {
        const float *column = sums + (channel - channel % PANEL) * l.patch + channel % PANEL;
        for (int64_t k = 0; k < l.patch; k++)
            dw[channel * l.patch + k] += column[k * PANEL];
    }
}

void NS_SIMD_NAME(ns_cpu_add_conv)(ns_backend *table)
{
    table->conv = conv;
    table->conv_adjoint = conv_adjoint;
    table->conv_filter_grad = conv_filter_grad;
}
