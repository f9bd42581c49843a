#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/text.h"
#include "tests/support/test.h"
#include "train/event_files.h"
#include "train/folder.h"
#include "train/tensorboard.h"

#define HEADER NS_LOG_HEADER "rate\n"
#define LONG_AGO 1000000000

static void backdate(const char *path)
{
    CU_ASSERT_EQUAL(utimensat(AT_FDCWD, path, (struct timespec[]){{LONG_AGO, 0}, {LONG_AGO, 0}}, 0),
                    0);
}

/* A job on a folder with this log. */
static ns_tensorboard *open_job(const char *log)
{
    test_file(NS_RUN_CONFIG, "seed = 1;\n", 10);
    backdate(test_file(NS_RUN_LOG, log, strlen(log)));
    return ns_tensorboard_new(test_path("."), "proxy plain");
}

static void run_job(const char *log)
{
    ns_error err;
    ns_tensorboard *board = open_job(log);
    ASSERT_OK(ns_tensorboard_begin(board, &err));
    ns_tensorboard_free(board);
}

static void print_point(void *out, ns_event_stamp stamp, const char *tag, const float *scalar)
{
    if (scalar && !strstr(tag, "/epoch"))
        fprintf(out, "%s %d %g, ", tag, (int)stamp.step, *scalar);
}

static void assert_points(const char *expected)
{
    ns_text_builder points;
    ns_event_files_read(test_path("."), print_point, ns_text_begin(&points));
    char *text = ns_text_end(&points);
    CU_ASSERT_STRING_EQUAL(text, expected);
    free(text);
}

static int count_files(void)
{
    glob_t found = {0};
    glob(test_path("*tfevents*"), 0, NULL, &found);
    int count = (int)found.gl_pathc;
    globfree(&found);
    return count;
}

static const char *event_file(int place)
{
    glob_t found;
    CU_ASSERT_FATAL(glob(test_path("*tfevents*"), 0, NULL, &found) == 0);
    const char *path = test_path(basename(found.gl_pathv[place]));
    globfree(&found);
    return path;
}

TEST(models_that_count_anew_get_tags_of_their_own)
{
    run_job(HEADER "plain,1,4,1,\nproxy,1,1,2,\nproxy,1,9,3,\nproxy,2,18,4,\nnamed,1,2,5,\n"
                   "anneal,1,4,6,0.5\n");
    assert_points("plain/loss 4 1, proxy/loss 1 2, proxy-2/loss 9 3, proxy-2/loss 18 4, "
                  "train/loss 2 5, train/loss 4 6, train/rate 4 0.5, ");
}

TEST(empty_cells_and_damaged_lines_give_no_point)
{
    run_job(HEADER "a,1,1,,-inf\na,2\na,x,3,1,1\n\na,4,4,1e300,junk\na,5,5,nan,\na,6,6,1");
    assert_points("train/rate 1 -inf, train/loss 4 inf, train/loss 5 nan, ");
}

static void note_time(void *times, ns_event_stamp stamp, const char *tag, const float *scalar)
{
    (void)scalar;
    if (strcmp(tag, "train/loss") == 0)
        ((double *)times)[stamp.step] = stamp.wall_time;
}

TEST(points_keep_their_times_past_a_record_that_is_cut_off)
{
    ns_error err;
    double started = ns_wall_time(), before[5] = {0}, after[5] = {0};
    ns_tensorboard *board = open_job(HEADER "a,1,1,1,\na,2,2,2,\n");
    ASSERT_OK(ns_tensorboard_log(board, "a,2,2,2,\n", &err));
    double held = ns_wall_time();
    CU_ASSERT_EQUAL(count_files(), 0);
    ASSERT_OK(ns_tensorboard_begin(board, &err));
    ASSERT_OK(ns_tensorboard_log(board, "a,3,3,3,\n", &err));
    ASSERT_OK(ns_tensorboard_log(board, "a,4,4,4,\n", &err));
    ns_tensorboard_free(board);
    ns_event_files_read(test_path("."), note_time, before);
    CU_ASSERT(before[1] == LONG_AGO && started <= before[2] && before[2] <= held);
    CU_ASSERT(held <= before[3] && before[3] <= before[4] && before[4] <= ns_wall_time());

    struct stat file;
    CU_ASSERT_FATAL(stat(event_file(0), &file) == 0);
    CU_ASSERT_EQUAL(truncate(event_file(0), file.st_size - 7), 0);
    run_job(HEADER "a,1,1,1,\na,2,2,2,\na,3,3,3,\n");
    assert_points("train/loss 1 1, train/loss 2 2, train/loss 3 3, ");
    ns_event_files_read(test_path("."), note_time, after);
    CU_ASSERT(after[1] == before[1] && after[2] == before[2] && after[3] == before[3]);
}

TEST(emptied_event_files_stay_until_they_are_old)
{
    for (int job = 0; job < 3; job++)
        run_job(HEADER "a,1,1,1,\n");
    CU_ASSERT_EQUAL_FATAL(count_files(), 3);
    backdate(event_file(0));
    backdate(event_file(2));
    run_job(HEADER "a,1,1,2,\n");
    CU_ASSERT_EQUAL(count_files(), 3);
    assert_points("train/loss 1 2, ");
}

static bool has_size(const char *path, off_t size)
{
    struct stat file;
    return stat(path, &file) == 0 && file.st_size == size;
}

TEST(event_files_of_others_and_linked_copies_stay_as_they_are)
{
    ns_error err;
    run_job(HEADER "a,1,1,1,\n");
    struct stat own;
    CU_ASSERT_FATAL(stat(event_file(0), &own) == 0 && link(event_file(0), test_path("copy")) == 0);
    /* Among them are the names that the next job would take. */
    long first = strtol(basename(event_file(0)) + strlen("events.out.tfevents."), NULL, 10);
    const char *others[12] = {test_file("events.out.tfevents.1.host", "mine", 4)};
    for (int i = 1; i < NS_COUNT(others); i++) {
        char *name = ns_format("events.out.tfevents.%ld.nesy", first + i);
        others[i] = test_file(name, "mine", 4);
        free(name);
    }
    run_job(HEADER "a,1,1,2,\n");
    assert_points("train/loss 1 2, ");
    ASSERT_OK(ns_event_files_remove(test_path("."), &err));
    CU_ASSERT(count_files() == NS_COUNT(others) && has_size(test_path("copy"), own.st_size));
    for (int i = 0; i < NS_COUNT(others); i++)
        CU_ASSERT(has_size(others[i], 4));
}

TEST(events_that_cannot_be_written_fail_and_lose_no_earlier_ones)
{
    ns_error err, next_err;
    ns_tensorboard *board = open_job(HEADER "a,1,1,1,\n");
    ASSERT_OK(ns_tensorboard_begin(board, &err));
    ns_tensorboard *next = open_job(HEADER "a,1,1,2,\n");
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    sighandler_t handler = signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, usual.rlim_max});
    ns_status logged = ns_tensorboard_log(board, "a,2,2,3,\n", &err);
    ns_status begun = ns_tensorboard_begin(next, &next_err);
    ns_tensorboard_free(board);
    ns_tensorboard_free(next);
    setrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, handler);
    CU_ASSERT(logged == NS_FAILED && strstr(err.message, ".nesy: cannot write: File too large"));
    CU_ASSERT(begun == NS_FAILED &&
              strstr(next_err.message, ".nesy: cannot write: File too large"));
    assert_points("train/loss 1 1, ");
}

TEST(the_figures_of_the_splits_stand_at_the_kept_step)
{
    ns_error err;
    ns_tensorboard *board = open_job(HEADER);
    ASSERT_OK(ns_tensorboard_begin(board, &err));
    ASSERT_OK(ns_tensorboard_finish(
        board,
        "{\"ranks\": 2, \"test\": {\"acc_y\": 0.5, \"acc_z\": null, \"confusion\": [[1]], "
        "\"protocol\": \"7\", \"concepts\": {\"digit\": {\"f1_z\": 1}}}, \"train\": {\"steps\": 9, "
        "\"kept_step\": 6}}",
        &err));
    ns_tensorboard_free(board);
    assert_points("final_test/acc_y 6 0.5, final_test_concepts/digit/f1_z 6 1, ");
}
