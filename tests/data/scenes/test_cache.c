#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "core/file.h"
#include "core/log.h"
#include "tests/support/scene_files.h"

static int count_files(const char *pattern)
{
    glob_t found;
    int count = glob(test_path(pattern), 0, NULL, &found) == 0 ? (int)found.gl_pathc : 0;
    globfree(&found);
    return count;
}

static struct stat info_of(const char *path)
{
    struct stat info = {0};
    CU_ASSERT_EQUAL(stat(path, &info), 0);
    return info;
}

/* Loads train.json, and returns the path of its cache. */
static const char *load(uint64_t *fingerprint)
{
    ns_scenes scenes = {0};
    ns_error err;
    ASSERT_OK(test_load(&scenes, "", &err));
    const char *path = test_format("%s", scenes.store->cache);
    if (fingerprint)
        *fingerprint = scenes.fingerprint;
    ns_scenes_free(&scenes);
    return path;
}

/* Another job, which exits with the status of its load. Its files may have `max_bytes`, and its
 * messages go to `log` unless that is −1. */
static pid_t start_job(rlim_t max_bytes, sighandler_t past_the_limit, int log)
{
    pid_t job = fork();
    if (job != 0)
        return job;
    alarm(60);
    signal(SIGXFSZ, past_the_limit);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){max_bytes, max_bytes});
    if (log >= 0 && dup2(log, STDERR_FILENO) >= 0)
        ns_log_open(NS_LOG_PLAIN);
    ns_error err;
    _exit((int)test_load(&(ns_scenes){0}, "", &err));
}

/* The exit status, or minus the signal. */
static int outcome(pid_t job)
{
    int status = 0;
    waitpid(job, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

TEST(the_cache_is_written_once_and_not_among_the_data)
{
    test_json("train.json", test_coco);
    ino_t first = info_of(load(NULL)).st_ino;
    CU_ASSERT_EQUAL(info_of(load(NULL)).st_ino, first);
    CU_ASSERT(count_files("*") == 2 && count_files("cache/*") == 1);
}

TEST(without_a_key_the_cache_is_in_the_users_cache_folder)
{
    ns_scenes scenes = {0};
    ns_error err;
    test_json("train.json", test_coco);
    const char *before = getenv("XDG_CACHE_HOME");
    before = test_format("%s", before ? before : "");
    setenv("XDG_CACHE_HOME", test_path("caches"), 1);
    CU_ASSERT(test_succeeded(test_load(&scenes, "data.cache=", &err), &err));
    setenv("XDG_CACHE_HOME", before, 1);
    CU_ASSERT_EQUAL(count_files("caches/nesy/coco-*.scenes"), 1);
    ns_scenes_free(&scenes);
}

TEST(a_change_is_seen_though_size_and_modification_time_stay)
{
    uint64_t before, after;
    const char *path = test_json("train.json", test_coco);
    struct stat old = info_of(path);
    load(&before);
    do { /* until the file system's clock has ticked */
        test_json("train.json", test_edit(test_coco, "horse", "zebra"));
        utimensat(AT_FDCWD, path, (struct timespec[]){old.st_atim, old.st_mtim}, 0);
    } while (info_of(path).st_ctim.tv_nsec == old.st_ctim.tv_nsec &&
             info_of(path).st_ctime == old.st_ctime);
    load(&after);
    CU_ASSERT_NOT_EQUAL(before, after);
    test_json("test.json", "{'images': [{'id': 8}]}");
    load(&before);
    CU_ASSERT_NOT_EQUAL(before, after);
}

TEST(new_times_or_modes_keep_the_cache)
{
    const char *path = test_json("train.json", test_coco);
    ino_t first = info_of(load(NULL)).st_ino;
    CU_ASSERT_EQUAL(chmod(path, 0600), 0);
    CU_ASSERT_EQUAL(utimensat(AT_FDCWD, path, (struct timespec[]){{1, 0}, {1, 0}}, 0), 0);
    CU_ASSERT_EQUAL(info_of(load(NULL)).st_ino, first);
    CU_ASSERT_EQUAL(count_files("cache/*"), 1);
}

TEST(the_cache_of_earlier_contents_goes_once_no_job_has_it_mapped)
{
    ns_scenes running = {0};
    ns_error err;
    test_json("train.json", test_coco);
    ASSERT_OK(test_load(&running, "", &err));
    test_json("train.json", test_edit(test_coco, "horse", "pony"));
    load(NULL);
    CU_ASSERT(count_files("cache/*") == 2 && ns_exists(running.store->cache));
    ns_scenes_free(&running);
    test_json("train.json", test_edit(test_coco, "horse", "donkey"));
    CU_ASSERT(ns_exists(load(NULL)));
    CU_ASSERT_EQUAL(count_files("cache/*"), 1);
}

TEST(a_new_entry_clears_away_only_entries_that_are_long_idle)
{
    const char *names[] = {"cache/coco-0123456789abcdef.scenes", "cache/coco-mine.scenes",
                           "cache/coco-1111111111111111-0123456789abcdef.scenes"};
    const int days[] = {31, 31, 29};
    ns_error err;
    ASSERT_OK(ns_make_folder(test_path("cache"), &err));
    for (int i = 0; i < NS_COUNT(names); i++) {
        struct timespec then = {time(NULL) - days[i] * 86400L, 0};
        utimensat(AT_FDCWD, test_file(names[i], "", 0), (struct timespec[]){then, then}, 0);
    }
    test_json("train.json", test_coco);
    load(NULL);
    for (int i = 0; i < NS_COUNT(names); i++)
        CU_ASSERT_EQUAL(ns_exists(test_path(names[i])), i > 0);
}

TEST(a_cache_that_is_cut_or_changed_anywhere_is_rebuilt)
{
    test_json("train.json", test_coco);
    const char *path = load(NULL), *name = test_format("cache/%s", basename(path));
    char *whole, *rebuilt;
    size_t size, rebuilt_size;
    ns_error err;
    ASSERT_OK(ns_read_file(path, 1 << 20, &whole, &size, &err));
    for (size_t trial = 0; trial < 24; trial++) {
        size_t at = (size - 1) * (trial / 2) / 11;
        whole[at] ^= 1;
        test_file(name, whole, trial % 2 ? size : at / 8 * 8);
        whole[at] ^= 1;
        load(NULL);
        ASSERT_OK(ns_read_file(path, 1 << 20, &rebuilt, &rebuilt_size, &err));
        CU_ASSERT(rebuilt_size == size && memcmp(rebuilt, whole, size) == 0);
        free(rebuilt);
    }
    free(whole);
}

TEST(a_kill_or_a_full_disk_leaves_no_cache_and_the_next_job_tidies_up)
{
    test_json("train.json", test_coco);
    CU_ASSERT_EQUAL(outcome(start_job(200, SIG_IGN, -1)), NS_FAILED);
    CU_ASSERT_EQUAL(count_files("cache/*"), 0);
    CU_ASSERT_EQUAL(outcome(start_job(200, SIG_DFL, -1)), -SIGXFSZ);
    CU_ASSERT(count_files("cache/*.tmp") == 1 && count_files("cache/*.scenes") == 0);
    load(NULL);
    CU_ASSERT_EQUAL(count_files("cache/*"), 1);
}

TEST(jobs_that_start_together_leave_one_cache)
{
    test_json("train.json", test_coco);
    pid_t jobs[4];
    for (int i = 0; i < NS_COUNT(jobs); i++)
        jobs[i] = start_job(1 << 20, SIG_DFL, -1);
    for (int i = 0; i < NS_COUNT(jobs); i++)
        CU_ASSERT_EQUAL(outcome(jobs[i]), NS_OK);
    CU_ASSERT_EQUAL(count_files("cache/*"), 1);
}

TEST(a_job_waits_for_the_one_that_converts)
{
    test_json("train.json", test_coco);
    const char *path = load(NULL);
    rename(path, test_path("finished"));
    int lock = open(test_format("%s.lock", path), O_RDWR | O_CREAT, 0600), log[2] = {-1, -1};
    CU_ASSERT_FATAL(flock(lock, LOCK_EX) == 0 && pipe(log) == 0);
    pid_t job = start_job(0, SIG_DFL, log[1]); /* it could not write a cache itself */
    close(log[1]);
    char line[1000] = "";
    CU_ASSERT(read(log[0], line, sizeof line - 1) > 0 && strstr(line, "waiting for another job"));
    rename(test_path("finished"), path);
    flock(lock, LOCK_UN);
    CU_ASSERT_EQUAL(outcome(job), NS_OK);
    close(lock);
    close(log[0]);
}
