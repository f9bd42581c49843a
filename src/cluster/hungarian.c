#include "cluster/hungarian.h"

#include <math.h>
#include <stdbool.h>

#include "core/memory.h"

typedef struct {
    double price, slack;
    int row;      /* matched to this column, or −1 */
    int previous; /* the column before it on the cheapest path */
    bool reached;
} column_state;

/* The Hungarian method: adds one row along a shortest augmenting path, which starts at the spare
 * column `size`. Prices keep every reduced cost, cost − row price − column price, at least 0. */
static void add_row(const double *costs, int size, int new_row, double *row_price,
                    column_state *columns)
{
    for (int column = 0; column <= size; column++) {
        columns[column].slack = INFINITY;
        columns[column].reached = false;
    }
    int at = size;
    columns[at].row = new_row;
    while (columns[at].row >= 0) {
        int row = columns[at].row, next = size;
        columns[at].reached = true;
        double step = INFINITY;
        for (int column = 0; column < size; column++) {
            column_state *c = &columns[column];
            double cost = costs[(int64_t)row * size + column] - row_price[row] - c->price;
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

void ns_hungarian(const double *cost, int rows, int columns, int32_t *column_of)
{
    double *row_price = NS_NEW(double, rows);
    column_state *states = NS_NEW(column_state, columns + 1);
    for (int column = 0; column < columns; column++)
        states[column].row = -1;
    for (int row = 0; row < rows; row++)
        add_row(cost, columns, row, row_price, states);
    for (int column = 0; column < columns; column++) {
        if (states[column].row >= 0)
            column_of[states[column].row] = column;
    }
    free(row_price);
    free(states);
}

int64_t ns_hungarian_max_gain(const int32_t *gain, int size)
{
    double *cost = NS_NEW(double, (int64_t)size *size);
    int32_t *column_of = NS_NEW(int32_t, size);
    for (int64_t at = 0; at < (int64_t)size * size; at++)
        cost[at] = -(double)gain[at];
    ns_hungarian(cost, size, size, column_of);
    int64_t total = 0;
    for (int64_t row = 0; row < size; row++)
        total += gain[row * size + column_of[row]];
    free(cost);
    free(column_of);
    return total;
}
