/* The shape of a manifest's images, feature vectors, and the cache. */
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/image_files.h"

static const char two[] = "example,image,label\na,0.png,1\na,1.png,1\nb,2.png,1\nb,1.png,1\n";

static bool shape_is(test_data *data, const char *assignments, int height, int width, int channels)
{
    ns_error err;
    bool same = test_succeeded(test_load_data(data, assignments, ns_comm_solo(), &err), &err);
    for (int id = 0; id < NS_SPLITS; id++) {
        const ns_image_set *p = &data->dataset.splits[id].images;
        same &= p->height == height && p->width == width && p->channels == channels;
    }
    return same;
}

TEST(the_default_shape_follows_the_training_images)
{
    test_data data = {0};
    const ns_split *splits = data.dataset.splits;
    test_text("train.csv", two);
    test_numbered_pngs(3);
    CU_ASSERT(shape_is(&data, "", 4, 6, 1));
    CU_ASSERT(shape_is(&data, "data.size=[5] data.channels=3", 5, 5, 3));
    CU_ASSERT(shape_is(&data, "data.size=[2,9]", 2, 9, 1));
    test_flat_png("1.png", 50, 200, 1);
    test_flat_png("2.png", 90, 300, 2);
    CU_ASSERT(shape_is(&data, "", 16, 64, 1));

    /* Colour outside training decides nothing. */
    test_png("0.png", (uint8_t[]){9, 9, 9, 255}, 1, 1, 4);
    test_png("red.png", (uint8_t[]){255, 0, 0}, 1, 1, 3);
    test_text("test.csv", "example,image,label\nt,1.png,1\nt,red.png,1\n");
    CU_ASSERT_FATAL(shape_is(&data, "data.test=@/test.csv", 16, 64, 1));
    CU_ASSERT(test_shade(&splits[NS_TRAIN].images, 0) == 9 &&
              test_shade(&splits[NS_TRAIN].images, 2) == 2 &&
              test_shade(&splits[NS_TEST].images, 1) == 77);
    uint64_t decided = test_data_hash(&data);
    CU_ASSERT(shape_is(&data, "data.test=@/test.csv data.channels=1", 16, 64, 1));
    CU_ASSERT_EQUAL(test_data_hash(&data), decided);
    CU_ASSERT(shape_is(&data, "data.train=@/test.csv", 16, 64, 3));
    test_data_free(&data);
}

static void write_vectors(const char *name, const char *shape, const float *values, size_t count)
{
    test_npy(name, test_format("{'descr': '<f4', 'fortran_order': False, 'shape': %s, }", shape),
             values, count * sizeof *values);
}

TEST(npy_vectors_stand_in_for_images)
{
    static const char text[] = "example,image,row,label\na,all.npy,1.0,1\na,one.npy,,1\n";
    static const test_fault faults[] = {
        {"1.0", "", "holds 3 vectors; say which in a column called row"},
        {"1.0", "3", "has no row 3"},
        {"1.0", "-1", "expected a whole number from 0"},
        {"1.0", "2", "row 2: "},
        {"1.0", "2", "number 1 of vector 2 is not finite"},
        {"one.npy", "long.npy", "have 5 numbers, but the first in training has 2"},
        {"one.npy", "0.png", "expected a .npy file"},
    };
    const float values[] = {1, 2, 3, -4, 5, INFINITY};
    write_vectors("all.npy", "(3, 2)", values, 6);
    write_vectors("one.npy", "(2,)", values, 2);
    write_vectors("long.npy", "(5,)", values, 5);
    test_numbered_pngs(1);
    test_data data = {0};
    ns_error err;
    test_text("train.csv", text);
    CU_ASSERT_FATAL(shape_is(&data, "", 1, 1, 2));
    const ns_split *train = &data.dataset.splits[NS_TRAIN];
    CU_ASSERT(train->images.features && train->origins[0].row == 1 &&
              train->origins[1].row == NS_UNKNOWN);
    ASSERT_NEAR((float *)train->images.pixels, ((float[]){3, -4, 1, 2}), 4, 0);
    for (int i = 0; i < NS_COUNT(faults); i++) {
        test_text("train.csv", test_edit(text, faults[i].old, faults[i].replacement));
        ASSERT_REFUSED(test_load_data(&data, "data.overlap=keep", ns_comm_solo(), &err),
                       faults[i].words);
    }
    test_data_free(&data);
}

static int count_files(const char *pattern, const char **first)
{
    glob_t found;
    int count = glob(test_path(pattern), 0, NULL, &found) == 0 ? (int)found.gl_pathc : 0;
    if (first)
        *first = count > 0 ? test_format("%s", found.gl_pathv[0]) : "";
    globfree(&found);
    return count;
}

static uint64_t load_hash(const char *assignments)
{
    test_data data = {0};
    ns_error err;
    CU_ASSERT(test_succeeded(test_load_data(&data, assignments, ns_comm_solo(), &err), &err));
    uint64_t hash = test_data_hash(&data);
    test_data_free(&data);
    return hash;
}

TEST(the_cache_is_reused_mended_and_follows_changed_pixels)
{
    test_text("train.csv", two);
    test_numbered_pngs(3);
    uint64_t expected = load_hash("");
    const char *entry;
    CU_ASSERT_FATAL(count_files("cache/train-*", &entry) == 1 && count_files("cache/*", NULL) == 3);
    CU_ASSERT_EQUAL(link(entry, test_path("kept")), 0);
    struct stat info = {0};
    CU_ASSERT(load_hash("threads=3") == expected && stat(entry, &info) == 0 && info.st_nlink == 2);

    test_text(test_format("cache/%s.0123456789abcdef.tmp", basename(entry)), "a killed job's");
    for (off_t at = 0; at < info.st_size; at += 8) {
        int file = open(entry, O_WRONLY);
        CU_ASSERT_EQUAL(pwrite(file, "\x7f", 1, at), 1);
        close(file);
        CU_ASSERT_EQUAL(load_hash(""), expected);
    }
    CU_ASSERT(truncate(entry, 10) == 0 && load_hash("") == expected);
    CU_ASSERT_EQUAL(count_files("cache/*", NULL), 3);

    CU_ASSERT_EQUAL(rename(test_path("2.png"), test_path("moved.png")), 0);
    test_text("train.csv", test_edit(two, "2.png", "moved.png"));
    CU_ASSERT(load_hash("threads=3") == expected && count_files("cache/train-*", NULL) == 2);
    test_flat_png("moved.png", 4, 6, 3);
    utimensat(AT_FDCWD, test_path("moved.png"), (struct timespec[]){{1, 0}, {1, 0}}, 0);
    CU_ASSERT_NOT_EQUAL(load_hash(""), expected);
}

TEST(a_full_disk_leaves_nothing_in_the_cache)
{
    test_text("train.csv", two);
    test_numbered_pngs(3);
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    sighandler_t handler = signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, usual.rlim_max});
    test_data data = {0};
    ns_error err;
    ns_status status = test_load_data(&data, "data.size=[64]", ns_comm_solo(), &err);
    setrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, handler);
    CU_ASSERT(status == NS_FAILED && strstr(err.message, "data.cache can name another folder"));
    CU_ASSERT_EQUAL(count_files("cache/*", NULL),
                    count_files("cache/inspected-*.safetensors", NULL));
    test_data_free(&data);
}
