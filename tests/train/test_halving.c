#include <math.h>

#include "tests/support/test.h"
#include "train/halving.h"

#define SEEDS 2

/* One bracket of settings with two seeds each, which have all reached the only rung. */
static ns_contender *contenders(ns_rung_figure *figures, int count)
{
    ns_contender *cells = HOST(ns_contender, count);
    for (int cell = 0; cell < count; cell++)
        cells[cell] = (ns_contender){0, cell / SEEDS, .reached = 1, .figures = &figures[cell]};
    return cells;
}

/* A letter for each cell: kept, dropped, or still in the first round. */
static const char *outcome(const char *figure, ns_contender *cells, int count)
{
    free(ns_halving_decide(&(ns_halving){1, {2}, 2, .figure = figure}, cells, count).items);
    char *letters = HOST(char, count + 1);
    for (int cell = 0; cell < count; cell++)
        letters[cell] = "-kd"[cells[cell].round + 2 * cells[cell].dropped];
    return letters;
}

TEST(halving_goes_by_the_mean_of_a_settings_seeds_and_not_by_its_best)
{
    ns_rung_figure figures[] = {{1, 0.1}, {0, 0.3}, {0.6, 0.5}, {0.6, 0.5}};
    CU_ASSERT_STRING_EQUAL(outcome(NULL, contenders(figures, 4), 4), "ddkk");
    CU_ASSERT_STRING_EQUAL(outcome(NS_LOSS_COLUMN, contenders(figures, 4), 4), "kkdd");
}

TEST(halving_breaks_ties_by_loss_and_keeps_what_only_rounding_tells_apart)
{
    ns_rung_figure figures[] = {{0.5, 1}, {0.5, 1}, {0.5, 1.00001}, {0.5, 1}};
    CU_ASSERT_STRING_EQUAL(outcome(NULL, contenders(figures, 4), 4), "kkkk");
    figures[2].loss = 1.1;
    CU_ASSERT_STRING_EQUAL(outcome(NULL, contenders(figures, 4), 4), "kkdd");
    figures[2] = (ns_rung_figure){NAN, NAN};
    CU_ASSERT_STRING_EQUAL(outcome(NULL, contenders(figures, 4), 4), "kkkk");
}

TEST(halving_waits_for_every_seed_and_ranks_a_setting_with_a_failed_one_last)
{
    ns_rung_figure figures[] = {{0.9, 1}, {0.9, 1}, {0.1, 1}, {0.1, 1}};
    ns_contender *cells = contenders(figures, 4);
    cells[1].reached = 0;
    CU_ASSERT_STRING_EQUAL(outcome(NULL, cells, 4), "----");
    cells[1].failed = true;
    CU_ASSERT_STRING_EQUAL(outcome(NULL, cells, 4), "d-kk");
}

TEST(a_bracket_neither_waits_for_another_nor_loses_to_it)
{
    ns_rung_figure figures[] = {{0.9, 1}, {0.9, 1}, {0.8, 1}, {0.8, 1},
                                {0.2, 1}, {0.2, 1}, {0.1, 1}, {0.1, 1}};
    ns_contender *cells = contenders(figures, 8);
    for (int cell = 4; cell < 8; cell++)
        cells[cell].bracket = 1;
    CU_ASSERT_STRING_EQUAL(outcome(NULL, cells, 8), "kkddkkdd");
    cells[0].reached = 0;
    CU_ASSERT_STRING_EQUAL(outcome(NULL, cells, 8), "----kkdd");
}
