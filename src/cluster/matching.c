#include "cluster/matching.h"

#include <stdbool.h>

#include "core/memory.h"

typedef struct {
    int64_t price, slack;
    int row;      /* matched to this column, or −1 */
    int previous; /* the column before it on the cheapest path */
    bool reached;
} column_state;

/* The Hungarian method: adds one row along a shortest augmenting path, which starts at the spare
 * column `size`. Prices keep every reduced cost, −gain − row price − column price, at least 0. */
static void add_row(const int32_t *gain, int size, int new_row, int64_t *row_price,
                    column_state *columns)
{
    for (int column = 0; column <= size; column++) {
        columns[column].slack = INT64_MAX;
        columns[column].reached = false;
    }
    int at = size;
    columns[at].row = new_row;
    while (columns[at].row >= 0) {
        int row = columns[at].row, next = size;
        columns[at].reached = true;
        int64_t step = INT64_MAX;
        for (int column = 0; column < size; column++) {
            column_state *c = &columns[column];
            int64_t cost = -gain[(int64_t)row * size + column] - row_price[row] - c->price;
            if (!c->reached && cost < c->slack) {
                c->slack = cost;
                c->previous = at;
            }
            if (!c->reached && c->slack < step) {
                step = c->slack;
                next = column;
            }
        }
        for (column_state *c = columns; c <= columns + size; c++) {
            if (c->reached) {
                row_price[c->row] += step;
                c->price -= step;
            } else {
                c->slack -= step;
            }
        }
        at = next;
    }
    for (; at != size; at = columns[at].previous)
        columns[at].row = columns[columns[at].previous].row;
}

int64_t ns_best_matching(const int32_t *gain, int size)
{
    int64_t *row_price = NS_NEW(int64_t, size), total = 0;
    column_state *columns = NS_NEW(column_state, size + 1);
    for (int column = 0; column < size; column++)
        columns[column].row = -1;
    for (int row = 0; row < size; row++)
        add_row(gain, size, row, row_price, columns);
    for (int column = 0; column < size; column++)
        total += gain[(int64_t)columns[column].row * size + column];
    free(row_price);
    free(columns);
    return total;
}
