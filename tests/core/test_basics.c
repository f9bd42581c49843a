#include "core/file.h"
#include "core/intern.h"
#include "tests/support/test.h"

TEST(an_arena_returns_the_same_blocks_after_a_reset)
{
    ns_arena arena = ns_host_arena();
    void *first = ns_arena_take(&arena, 100), *second = ns_arena_take(&arena, 10);
    ns_arena_reset(&arena);
    CU_ASSERT(ns_arena_take(&arena, 60) == first && ns_arena_take(&arena, 10) == second);
    ns_arena_reset(&arena);
    memset(ns_arena_take(&arena, 5000), 1, 5000);
    CU_ASSERT_EQUAL(arena.count, 2);
    ns_arena_free(&arena);
}

TEST(random_bits_are_uniform_and_independent_between_keys)
{
    enum { DRAWS = 160000 };
    int cells[16] = {0};
    for (uint32_t i = 0; i < DRAWS; i++)
        cells[(ns_random_bits(ns_subkey(1, 0), i) >> 30) * 4 +
              (ns_random_bits(ns_subkey(1, 1), i) >> 30)]++;
    for (int cell = 0; cell < 16; cell++)
        CU_ASSERT(abs(cells[cell] - DRAWS / 16) < 450);
}

TEST(every_permutation_is_equally_likely)
{
    int counts[9] = {0};
    for (uint64_t key = 0; key < 6000; key++) {
        int32_t order[3];
        ns_permutation(order, 3, key);
        counts[order[0] * 3 + order[1]]++;
    }
    for (int code = 0; code < 9; code++)
        CU_ASSERT(code % 4 == 0 ? counts[code] == 0 : abs(counts[code] - 1000) < 130);
}

TEST(interning_numbers_tuples_by_first_appearance)
{
    ns_interner table = {0};
    for (int round = 0; round < 2; round++) {
        for (int64_t i = 0; i < 1000; i++)
            CU_ASSERT_EQUAL(ns_intern(&table, (int64_t[]){i / 2, 0}, 1 + i % 2), i);
    }
    CU_ASSERT_EQUAL(ns_intern(&table, NULL, 0), 1000);
    int length;
    CU_ASSERT(ns_interned(&table, 7, &length)[0] == 3 && length == 2);
    ns_interner_free(&table);
    CU_ASSERT(ns_intern(&table, NULL, 0) == 0 && !ns_interned(&table, 0, &length) && length == 0);
    ns_interner_free(&table);
}

TEST(a_message_stays_on_one_line)
{
    ns_error err;
    ns_error_set(&err, "a\nb\033[2J");
    ns_error_set(&err, "x: %s", err.message);
    CU_ASSERT_STRING_EQUAL(err.message, "x: a b [2J");
}

TEST(an_output_replaces_the_old_file_only_when_committed)
{
    ns_error err;
    const char *path = test_file("kept", "old", 3);
    ns_output output;
    ASSERT_OK(ns_output_open(&output, path, &err));
    fputs("newer", output.stream);
    fflush(output.stream);
    char *text;
    size_t size;
    ASSERT_OK(ns_read_file(path, 100, &text, &size, &err));
    CU_ASSERT_STRING_EQUAL(text, "old");
    free(text);
    ASSERT_OK(ns_output_commit(&output, &err));
    ASSERT_REFUSED(ns_read_file(path, 4, &text, &size, &err), "larger than the limit");
    ASSERT_REFUSED(ns_make_folder(test_path("kept/below"), &err), "Not a directory");
}

TEST(an_arena_by_size_serves_requests_in_any_order_from_the_same_blocks)
{
    ns_arena arena = ns_host_arena();
    arena.by_size = true;
    void *small = ns_arena_take(&arena, 10), *large = ns_arena_take(&arena, 1000),
         *middle = ns_arena_take(&arena, 100);
    ns_arena_reset(&arena);
    CU_ASSERT_PTR_EQUAL(ns_arena_take(&arena, 50), middle);
    CU_ASSERT_PTR_EQUAL(ns_arena_take(&arena, 1000), large);
    CU_ASSERT_PTR_EQUAL(ns_arena_take(&arena, 1), small);
    ns_arena_free(&arena);
}
