#include <math.h>
#include <string.h>

#include "core/text.h"
#include "io/tfevents.h"
#include "tests/support/test.h"

TEST(a_scalar_has_the_bytes_that_tensorboard_writes)
{
    /* From the RecordWriter of TensorBoard 2.22. */
    const char expected[] = "\x1a\0\0\0\0\0\0\0\x12\x9b\xd8\x2d\x09\0\0\0\0\0\0\xf8\x3f\x10\xac\x02"
                            "\x2a\x0c\x0a\x0a\x0a\x03\x61\x2f\x62\x15\0\0\x80\x3e\xf9\xcd\xe7\xed";
    ns_text_builder file;
    ns_tfevents_put_scalar(ns_text_begin(&file), (ns_event_stamp){1.5, 300}, "a/b", 0.25f);
    char *bytes = ns_text_end(&file);
    CU_ASSERT(file.size == sizeof expected - 1 && memcmp(bytes, expected, file.size) == 0);
    free(bytes);
}

static void count_point(void *count, ns_event_stamp stamp, const char *tag, const float *scalar)
{
    CU_ASSERT(stamp.wall_time == 2.5 && stamp.step == INT64_MAX);
    CU_ASSERT_STRING_EQUAL(tag, "caf\\xe9");
    CU_ASSERT(scalar && isnan(*scalar));
    ++*(int *)count;
}

TEST(events_are_read_up_to_a_cut_or_a_damaged_byte)
{
    ns_text_builder file;
    ns_text_begin(&file);
    for (int i = 0; i < 2; i++)
        ns_tfevents_put_scalar(file.stream, (ns_event_stamp){2.5, INT64_MAX}, "caf\xe9", NAN);
    char *bytes = ns_text_end(&file);
    size_t record = file.size / 2;
    for (size_t at = 0; at <= file.size; at++) {
        int cut = 0, damaged = 0;
        CU_ASSERT_EQUAL(ns_tfevents_read(bytes, at, count_point, &cut), at % record == 0);
        bytes[at] ^= 0x40;
        CU_ASSERT_EQUAL(ns_tfevents_read(bytes, file.size, count_point, &damaged), at == file.size);
        bytes[at] ^= 0x40;
        CU_ASSERT(cut == (int)(at / record) && damaged == cut);
    }
    free(bytes);
}
