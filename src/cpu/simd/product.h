/* The matrix product inside the convolutions: a block of six rows by two vectors. */
#ifndef NS_CPU_SIMD_PRODUCT_H
#define NS_CPU_SIMD_PRODUCT_H

#include "cpu/simd/vector.h"

#define ROWS 6
#define PANEL (2 * NS_LANES)
#define DEEPEST_SUM (4096 / NS_LANES) /* terms at once, so that a panel stays in the L1 cache */

static const float no_start[PANEL];

/* C[r][0..PANEL) (+)= Σ_t a[a_at[r] + term_at[t]] · panel[t][0..PANEL), with row r at c + c_at[r].
 */
typedef struct {
    const float *a, *panel;
    const int32_t *a_at, *term_at, *c_at;
    int rows, terms;
    const float *start; /* PANEL values that replace C's own; NULL adds to C */
    float *c;
    const int32_t *panel_at; /* where each term lies in the panel; NULL if they follow each other */
} product;

NS_PORTABLE void multiply_block(const product *p, int first, int height, bool scattered)
{
    /* Past the last row, repeat it and drop the result. */
    const float *a[ROWS];
    for (int r = 0; r < height; r++)
        a[r] = p->a + p->a_at[NS_MIN(first + r, p->rows - 1)];
    ns_vector sums[ROWS][2] = {0};
#pragma GCC unroll 4
    for (int64_t term = 0; term < p->terms; term++) {
        const float *panel = p->panel + (scattered ? p->panel_at[term] : term * PANEL);
        ns_vector low = ns_load(panel), high = ns_load(panel + NS_LANES);
        int64_t offset = p->term_at[term];
#pragma GCC unroll 6
        for (int r = 0; r < height; r++) {
            sums[r][0] += a[r][offset] * low;
            sums[r][1] += a[r][offset] * high;
        }
    }
#pragma GCC unroll 6
    for (int r = 0; r < height; r++) {
        if (first + r >= p->rows)
            break;
        float *c = p->c + p->c_at[first + r];
        const float *start = p->start ? p->start : c;
        ns_store(c, ns_load(start) + sums[r][0]);
        ns_store(c + NS_LANES, ns_load(start + NS_LANES) + sums[r][1]);
    }
}

/* One or two blocks of four rows take what blocks of six would half fill. */
NS_PORTABLE void multiply_rows(const product *p, bool scattered)
{
    int first = 0;
    for (; p->rows - first > 8 || (p->rows - first + 1) / 2 == 3; first += ROWS)
        multiply_block(p, first, ROWS, scattered);
    for (; first < p->rows; first += 4)
        multiply_block(p, first, 4, scattered);
}

static inline void multiply(product p)
{
    int left = p.terms;
    for (int turns = NS_MAX(1, (left + DEEPEST_SUM - 1) / DEEPEST_SUM); turns > 0; turns--) {
        p.terms = turns > 1 ? left / turns : left;
        if (p.panel_at) {
            multiply_rows(&p, true);
            p.panel_at += p.terms;
        } else {
            multiply_rows(&p, false);
            p.panel += (int64_t)p.terms * PANEL;
        }
        left -= p.terms;
        p.term_at += p.terms;
        p.start = NULL;
    }
}

/* panel[k][r] = rows[r][k], for PANEL rows of this length. */
static inline float *pack_rows(float *restrict panel, const float *restrict rows, int64_t length)
{
    for (int64_t first = 0; first < length; first += 64) {
        for (int r = 0; r < PANEL; r++) {
            for (int64_t k = first; k < NS_MIN(first + 64, length); k++)
                panel[k * PANEL + r] = rows[r * length + k];
        }
    }
    return panel;
}

static inline void fill_steps(int32_t *table, int64_t count, int step)
{
    for (int64_t i = 0; i < count; i++)
        table[i] = (int32_t)(i * step);
}

#endif
