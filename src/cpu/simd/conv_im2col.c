/* NHWC convolutions as im2col and sgemm, in tiles of output pixels that stay in cache.
 * Threads take whole images. */
#include "cpu/blas.h"
#include "cpu/simd/conv_algorithms.h"

#define TILE_FLOATS (64 * 1024)
#define FEWEST_TILE_PIXELS 256

/* How one call is cut up. A patch is the kernel² · in_c inputs of one output pixel. */
typedef struct {
    int parts, patch, tile_pixels;
    int64_t image_pixels, scratch_stride;
    float *scratch;
} tiling;

static tiling plan_tiles(ns_backend *backend, const ns_conv_shape *s, int64_t extra_floats)
{
    tiling t = {.patch = s->kernel * s->kernel * s->in_c,
                .image_pixels = (int64_t)s->out_h * s->out_w};
    t.parts = ns_cpu_threads_for(backend, s->images * t.image_pixels * t.patch, s->images);
    int64_t pixels = ns_ceil_div(s->images, t.parts) * t.image_pixels;
    int64_t wanted = NS_MAX(TILE_FLOATS / (t.patch + s->out_c), FEWEST_TILE_PIXELS);
    t.tile_pixels = (int)ns_ceil_div(pixels, ns_ceil_div(pixels, wanted));
    t.scratch_stride =
        ns_cpu_padded((int64_t)t.tile_pixels * t.patch) + ns_cpu_padded(extra_floats);
    t.scratch = ns_cpu_scratch(backend, t.parts * t.scratch_stride);
    return t;
}

static int64_t first_pixel(const ns_conv_shape *s, const tiling *t, int part)
{
    return ns_share_begin(s->images, part, t->parts) * t->image_pixels;
}

/* im2col, or with `scatter` its adjoint, for `count` output pixels starting at `first`. */
NS_PORTABLE void move_patches(const ns_conv_shape *shape, float *x, int64_t first, int count,
                              float *patches, bool scatter, int kernel, int channels)
{
    const ns_conv_shape s = *shape;
    int run = kernel * channels, line = s.in_w * channels;
    int out_x = (int)(first % s.out_w), out_y = (int)(first / s.out_w % s.out_h);
    float *image = x + first / s.out_w / s.out_h * s.in_h * line;
    for (float *patch = patches; count > 0; count--, patch += (int64_t)kernel * run) {
        int top = out_y * s.stride - s.pad, left = out_x * s.stride - s.pad;
        int begin = NS_MAX(0, -left) * channels, end = NS_MIN(kernel, s.in_w - left) * channels;
        for (int tap = 0; tap < kernel; tap++) {
            float *taps = patch + (int64_t)tap * run;
            bool inside = top + tap >= 0 && top + tap < s.in_h;
            int64_t offset = (int64_t)(top + tap) * line + (int64_t)left * channels;
            if (inside && end - begin == run) {
                ns_move_run(scatter ? image + offset : taps, scatter ? taps : image + offset, run,
                            scatter);
                continue;
            }
            if (!scatter)
                memset(taps, 0, (size_t)run * sizeof *taps);
            if (inside && begin < end) {
                float *pixels = image + (offset + begin);
                ns_move_run(scatter ? pixels : taps + begin, scatter ? taps + begin : pixels,
                            end - begin, scatter);
            }
        }
        if (++out_x < s.out_w)
            continue;
        out_x = 0;
        if (++out_y == s.out_h) {
            out_y = 0;
            image += (int64_t)s.in_h * line;
        }
    }
}

/* Grey first layers move a few floats at a time, so they get copies with the sizes built in. */
NS_PORTABLE void move_patches_of_any_size(const ns_conv_shape *s, float *x, int64_t first,
                                          int count, float *patches, bool scatter)
{
    if (s->in_c == 1 && s->kernel == 4)
        move_patches(s, x, first, count, patches, scatter, 4, 1);
    else if (s->in_c == 1 && s->kernel == 3)
        move_patches(s, x, first, count, patches, scatter, 3, 1);
    else
        move_patches(s, x, first, count, patches, scatter, s->kernel, s->in_c);
}

static void gather_patches(const ns_conv_shape *s, const float *x, int64_t first, int count,
                           float *patches)
{
    move_patches_of_any_size(s, (float *)x, first, count, patches, false);
}

static void scatter_patches(const ns_conv_shape *s, float *x, int64_t first, int count,
                            float *patches)
{
    move_patches_of_any_size(s, x, first, count, patches, true);
}

void NS_SIMD_NAME(ns_im2col_conv)(ns_backend *backend, const ns_conv_shape *s, const float *x,
                                  const float *w, const float *bias, float *y)
{
    tiling t = plan_tiles(backend, s, 0);
    NS_FOR_PARTS(part, t.parts)
    {
        float *patches = t.scratch + part * t.scratch_stride;
        int64_t end = first_pixel(s, &t, part + 1);
        for (int64_t at = first_pixel(s, &t, part); at < end; at += t.tile_pixels) {
            int count = (int)NS_MIN(t.tile_pixels, end - at);
            gather_patches(s, x, at, count, patches);
            ns_start_with_bias(y + at * s->out_c, count, s->out_c, bias);
            ns_cpu_sgemm(false, true, count, s->out_c, t.patch, 1.0f, patches, t.patch, w, t.patch,
                         1.0f, y + at * s->out_c, s->out_c);
        }
    }
}

void NS_SIMD_NAME(ns_im2col_adjoint)(ns_backend *backend, const ns_conv_shape *s, const float *y,
                                     const float *w, const float *bias, float *x)
{
    tiling t = plan_tiles(backend, s, 0);
    int64_t in_pixels = (int64_t)s->in_h * s->in_w;
    NS_FOR_PARTS(part, t.parts)
    {
        float *patches = t.scratch + part * t.scratch_stride;
        int64_t end = first_pixel(s, &t, part + 1);
        int64_t started = ns_share_begin(s->images, part, t.parts);
        for (int64_t at = first_pixel(s, &t, part); at < end; at += t.tile_pixels) {
            int count = (int)NS_MIN(t.tile_pixels, end - at);
            /* memset clears several times faster than OpenBLAS does for beta = 0. */
            memset(patches, 0, (size_t)count * t.patch * sizeof *patches);
            ns_cpu_sgemm(false, false, count, t.patch, s->out_c, 1.0f, y + at * s->out_c, s->out_c,
                         w, t.patch, 1.0f, patches, t.patch);
            int64_t reached = ns_ceil_div(at + count, t.image_pixels);
            ns_start_with_bias(x + started * in_pixels * s->in_c, (reached - started) * in_pixels,
                               s->in_c, bias);
            started = reached;
            scatter_patches(s, x, at, count, patches);
        }
    }
}

void NS_SIMD_NAME(ns_im2col_filter_grad)(ns_backend *backend, const ns_conv_shape *s,
                                         const float *x, const float *y, float *dw)
{
    int weights = s->out_c * s->kernel * s->kernel * s->in_c;
    tiling t = plan_tiles(backend, s, weights);
    int64_t own_sum = t.scratch_stride - ns_cpu_padded(weights);
    NS_FOR_PARTS(part, t.parts)
    {
        float *patches = t.scratch + part * t.scratch_stride;
        float *sum = part == 0 ? dw : memset(patches + own_sum, 0, (size_t)weights * sizeof *dw);
        int64_t end = first_pixel(s, &t, part + 1);
        for (int64_t at = first_pixel(s, &t, part); at < end; at += t.tile_pixels) {
            int count = (int)NS_MIN(t.tile_pixels, end - at);
            gather_patches(s, x, at, count, patches);
            ns_cpu_sgemm(true, false, s->out_c, t.patch, count, 1.0f, y + at * s->out_c, s->out_c,
                         patches, t.patch, 1.0f, sum, t.patch);
        }
    }
    for (int part = 1; part < t.parts; part++)
        ns_move_run(dw, t.scratch + part * t.scratch_stride + own_sum, weights, true);
}
