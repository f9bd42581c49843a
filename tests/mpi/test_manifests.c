#include "tests/support/image_files.h"

enum { FILES = 7, BOXES = 600 };

/* Each rank writes its own copy. Files are named out of order, and the last has boxes for several
 * rounds of decoding. */
static const char *write_data(void)
{
    test_numbered_pngs(FILES);
    uint8_t strip[BOXES];
    char *text = HOST(char, 40 * (BOXES + FILES));
    char *end = stpcpy(text, "example,image,label,x1,y1,x2,y2\n");
    for (int i = 0; i < 2 * FILES; i++)
        end += sprintf(end, "%d,%d.png,2\n", i / 2, 3 * i % FILES);
    for (int i = 0; i < BOXES; i++) {
        strip[i] = (uint8_t)(i * 7);
        end += sprintf(end, "b%d,strip.png,1,%d,0,%d,1\n", i / 2, i, i + 1);
    }
    test_png("strip.png", strip, 1, BOXES, 1);
    test_text("train.csv", text);
    return text;
}

#define HELD_OUT "data.validation= data.test_share=0.3 "

TEST(ranks_see_what_one_rank_would_with_one_cache_or_their_own)
{
    ns_comm *host = test_context.host;
    test_data data = {0};
    ns_error err;
    write_data();
    ASSERT_OK(test_load_data(&data, HELD_OUT "data.cache=@/alone", ns_comm_solo(), &err));
    uint64_t expected = test_data_hash(&data);
    char shared[2000];
    snprintf(shared, sizeof shared, HELD_OUT "data.cache=%s", test_path("shared"));
    host->broadcast(host, shared, sizeof shared, 0);
    for (int round = 0; round < 4; round++) {
        ASSERT_OK(test_load_data(&data, round % 2 ? HELD_OUT : shared, host, &err));
        CU_ASSERT_EQUAL(test_data_hash(&data), expected);
    }
    test_data_free(&data);
}

TEST(the_first_faulty_row_is_named_whichever_rank_meets_it)
{
    ns_comm *host = test_context.host;
    test_data data = {0};
    ns_error err;
    const char *text = write_data();
    /* The faults lie in the last file and in the first, but the other way round in the manifest. */
    const char *faulty = test_edit(text, "b7,strip.png,1,14,0,15,1", "b7,strip.png,1,14,0,15,9");
    test_text("train.csv", test_format("%sz,0.png,1,0,0,50,1\nz,0.png\n", faulty));
    ASSERT_REFUSED(test_load_data(&data, "", host, &err), "row 30: the box [14, 0, 15, 9]");
    if (host->size > 1) {
        bool last = host->rank == host->size - 1;
        test_text("train.csv", last ? test_edit(text, "3.png", "4.png") : text);
        ASSERT_REFUSED(test_load_data(&data, "", host, &err), "differ from what rank 0 read");
    }
    test_data_free(&data);
}
