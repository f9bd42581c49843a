#include "mpi/caller.h"

#include <fnmatch.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/memory.h"

#define MAX_ANCESTORS 64

/* A process's arguments or variables, each with its NUL. Empty if they are not ours to read. */
typedef struct {
    char *text;
    size_t size;
} words;

static words read_words(long process, const char *file)
{
    char path[64], block[4096];
    snprintf(path, sizeof path, "/proc/%ld/%s", process, file);
    words all = {0};
    FILE *from = fopen(path, "re"), *to = open_memstream(&all.text, &all.size);
    if (!to)
        ns_fatal("out of memory");
    for (size_t size; from && (size = fread(block, 1, sizeof block, from)) > 0;)
        fwrite(block, 1, size, to);
    if (from)
        fclose(from);
    fclose(to);
    return all;
}

/* NULL after the last. */
static const char *word_after(words all, const char *word)
{
    const char *next = word ? word + strlen(word) + 1 : all.text;
    return next < all.text + all.size ? next : NULL;
}

static long parent_of(long process)
{
    words status = read_words(process, "status");
    const char *line = strstr(status.text, "\nPPid:");
    long parent = line ? strtol(line + strlen("\nPPid:"), NULL, 10) : 0;
    free(status.text);
    return parent;
}

static const char *value_in(words environment, const char *name)
{
    size_t length = strlen(name);
    for (const char *word = NULL; (word = word_after(environment, word)) != NULL;) {
        if (strncmp(word, name, length) == 0 && word[length] == '=')
            return word + length + 1;
    }
    return "";
}

static bool is_in_this_task(long process, const char *const *variables, int count)
{
    words environment = read_words(process, "environ");
    bool same = environment.size > 0;
    for (int i = 0; same && i < count; i++) {
        const char *own = getenv(variables[i]);
        same = strcmp(own ? own : "", value_in(environment, variables[i])) == 0;
    }
    free(environment.text);
    return same;
}

static bool matches(const char *pattern, const char *text)
{
    return fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}

/* A login shell's name starts with a dash. */
static bool is_shell(words command)
{
    return matches("?(-|*/)@(sh|ash|bash|dash|ksh|mksh|zsh|csh|tcsh|fish|nu)", command.text);
}

/* srun gives a terminal to one task only. Any other input may be copied to them all. */
static bool has_a_prompt(long shell, words command)
{
    for (const char *word = command.text; (word = word_after(command, word)) != NULL;) {
        if (matches("@([-+][oO]|--rcfile|--init-file)", word) && word_after(command, word))
            word = word_after(command, word);
        else if (!matches("[-+]*", word))
            return false; /* a script, or the text of -c */
    }
    char link[64], input[64] = "";
    snprintf(link, sizeof link, "/proc/%ld/fd/0", shell);
    return readlink(link, input, sizeof input - 1) > 0 && matches("/dev/@(pts/|tty)*", input);
}

/* sbatch passes on the variables of the step that it was called in. The script is a copy with a
 * fixed name; the daemon above it is hidden on some sites, but still there after an exec. */
static bool runs_a_batch_script(words command)
{
    const char *script = word_after(command, command.text);
    while (script && *script == '-')
        script = word_after(command, script);
    return script && matches("*/slurm_script", script);
}

/* A shell hands its own process to its last command. */
static bool has_run_commands(void)
{
    struct rusage children;
    return getrusage(RUSAGE_CHILDREN, &children) == 0 && children.ru_minflt > 0;
}

static ns_caller role_of(long process, const char *const *variables, int count)
{
    if (!is_in_this_task(process, variables, count))
        return NS_CALLED_BY_LAUNCHER;
    words command = read_words(process, "cmdline");
    ns_caller role = is_shell(command) ? NS_CALLED_BY_SCRIPT : NS_CALLED_BY_PROGRAM;
    if (runs_a_batch_script(command) || (is_shell(command) && has_a_prompt(process, command)))
        role = NS_CALLED_ALONE;
    free(command.text);
    return role;
}

static bool is_batch_daemon(long process)
{
    words command = read_words(process, "cmdline");
    bool is = matches("slurmstepd: *.batch]*", command.text);
    free(command.text);
    return is;
}

ns_caller ns_find_caller(const char *const *variables, int count)
{
    /* A command that has detached itself is no longer below the task's first process. */
    const char *first = getenv("SLURM_TASK_PID");
    long task = first ? strtol(first, NULL, 10) : getpid();
    ns_caller caller = task == getpid() ? NS_CALLED_BY_LAUNCHER : role_of(task, variables, count);
    if (has_run_commands())
        caller = NS_MAX(caller, NS_CALLED_BY_SCRIPT);
    bool is_below_launcher = true;
    long process = getppid();
    /* It goes on past a process that cannot be read, such as a container's starter. */
    for (int depth = 0; process > 0 && depth < MAX_ANCESTORS; depth++) {
        if (is_below_launcher && is_batch_daemon(process))
            return NS_CALLED_ALONE;
        ns_caller role = role_of(process, variables, count);
        is_below_launcher &= role != NS_CALLED_BY_LAUNCHER;
        caller = NS_MAX(caller, role);
        process = parent_of(process);
    }
    return caller;
}
