/* libnesy: train, score and audit neurosymbolic models, and apply them to data in memory.
 * docs/guide/python.md has examples. Compile with `pkg-config --cflags --libs nesy`.
 *
 * Errors. A function that can fail returns a nesy_status and sets its outputs to NULL. The cause is
 * in nesy_error(), in the words of the program: `--set` there stands for an assignment, and
 * `--resume` for NESY_RESUME. The process ends only if memory, a GPU or the network fails while
 * several ranks or threads work together. A lone rank gets NESY_FAILED instead, from that call and
 * from all later ones; what the call held is then not released.
 *
 * Ranks. Every rank of a session makes the calls that are marked collective, in the same order. All
 * get the same status, message and result, unless one passes NULL for the session or the config.
 * Between calls a rank may take any time; within one, comm.timeout ends the job.
 *
 * Ownership. Arguments are borrowed for the call. Results are texts that end in a NUL, for
 * nesy_free. The functions that close or free accept NULL.
 *
 * The process. Calls from several threads take turns, and a process may fork between calls. The
 * library handles no signal unless asked, and prints nothing. Whatever the caller's locale, it
 * reads and writes numbers with a point. It restores the floating-point modes and OpenBLAS's thread
 * count before it returns. */
#ifndef NESY_H
#define NESY_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The program's exit codes. */
typedef int nesy_status;
enum {
    NESY_OK = 0,
    NESY_FAILED = 1,    /* the machine's fault, or training diverged */
    NESY_BAD_INPUT = 2, /* an argument, a config or data */
    NESY_STOPPED = 75   /* on request, with a checkpoint */
};

/* One line of UTF-8 on the status that this thread got last; "" for NESY_OK. Valid until the next
 * status. */
const char *nesy_error(void);

/* The release, such as "0.1.0". */
const char *nesy_version(void);

void nesy_free(char *result);

/* What a command prints with --json, without it, and with --format csv. The last gives the first
 * and then the second. */
typedef enum { NESY_JSON, NESY_TEXT, NESY_CSV, NESY_JSON_AND_TEXT } nesy_format;

/* ---- Sessions: the ranks that work together ---- */

typedef struct nesy_session nesy_session;

/* This process alone. It calls nothing of MPI. */
nesy_status nesy_session_open(nesy_session **session);

/* Collective. The ranks of a communicator, given as MPI_Comm_c2f or mpi4py's py2f gives it. The
 * session works on a duplicate. The caller starts and ends MPI, with at least MPI_THREAD_FUNNELED,
 * and it must be the MPI that nesy was built with. */
nesy_status nesy_session_open_fortran(nesy_session **session, int communicator);

#ifdef MPI_VERSION /* include mpi.h first */
static inline nesy_status nesy_session_open_mpi(nesy_session **session, MPI_Comm communicator)
{
    return nesy_session_open_fortran(session, (int)MPI_Comm_c2f(communicator));
}
#endif

/* Collective. The ranks that the program would have: those of mpirun or srun, or else this process
 * alone. It starts MPI if that is needed and not running, and closing the session then ends it. The
 * process exits if the ranks have not met after NESY_START_TIMEOUT. Once a rank is closing the
 * session, the others' collective calls fail. */
nesy_status nesy_session_open_launched(nesy_session **session);

void nesy_session_place(const nesy_session *session, int *rank, int *size);

/* Collective. Lets the ranks fail together after work of the caller's own: all get NESY_BAD_INPUT
 * with the first `failure` that is not NULL. */
nesy_status nesy_session_agree(nesy_session *session, const char *failure);

/* Collective, before MPI_Finalize. Free its configs first. */
void nesy_session_close(nesy_session *session);

/* On rank 0, `log` gets each line of progress and each warning, without its newline. It must
 * return, and may call nothing here but nesy_request_stop. NULL ends that, except in open
 * predictors. */
void nesy_session_set_log(nesy_session *session, void (*log)(const char *line, void *data),
                          void *data);

/* Safe in a signal handler and from any thread. The training that is under way, or else the next,
 * saves a checkpoint and returns NESY_STOPPED. One rank's request stops all. */
void nesy_request_stop(void);

/* For a caller whose handlers cannot run during a call, as in Python. Until the release, the signal
 * is a request to stop, unless it is ignored. The release restores the handlers, withdraws that
 * request, and gives the first signal that arrived, or 0. Call both from one thread. */
void nesy_hold_signal(int number);
void nesy_release_signals(int *arrived);

/* ---- Configs ---- */

typedef struct nesy_config nesy_config;

/* Collective. Reads a config file, and then the assignments: NULL, or "KEY=VALUE" texts that end
 * with NULL. Required keys may be left to nesy_config_set. */
nesy_status nesy_config_load(nesy_config **config, nesy_session *session, const char *path,
                             const char *const *assignments);

/* Collective. The same for the text of a file called "config" in the working folder. */
nesy_status nesy_config_parse(nesy_config **config, nesy_session *session, const char *text,
                              const char *const *assignments);

/* Collective. The same for the config of a run folder that has a model. Once the run has been
 * replaced or trained on, load it again. */
nesy_status nesy_config_load_run(nesy_config **config, nesy_session *session, const char *folder,
                                 const char *const *assignments);

/* As `--set KEY=VALUE`, with the value as a config file has it, but for the quotes around a text.
 * A path is relative to the working folder. A failure changes nothing. `family` is fixed once a
 * config is loaded. A key that will have no effect is refused when the config is used. */
nesy_status nesy_config_set(nesy_config *config, const char *key, const char *value);

/* A key's value, as a config file would have it. The required keys must be set. */
nesy_status nesy_config_get(const nesy_config *config, const char *key, char **value);

void nesy_config_free(nesy_config *config);

/* ---- Runs. All are collective, and leave the config as it is. `result` may be NULL. ---- */

typedef enum {
    NESY_NEW,      /* refuses a folder that holds a run */
    NESY_RESUME,   /* continues the run there, or starts it */
    NESY_OVERWRITE /* replaces it */
} nesy_train_mode;

/* `nesy train`: writes a run folder. The JSON is its metrics.json. A run that was finished already
 * has no text. train.max_seconds counts from this call. */
nesy_status nesy_train(const nesy_config *config, const char *folder, nesy_train_mode mode,
                       nesy_format format, char **result);

/* `nesy eval`, for the config of a run. */
nesy_status nesy_evaluate(const nesy_config *run, nesy_format format, char **result);

/* `nesy check`: reads the config's data and opens no device. Faulty scene annotations give a result
 * that lists them, beside the failure. */
nesy_status nesy_check(const nesy_config *config, nesy_format format, char **result);

typedef enum { NESY_OWN_DATA, NESY_ALL_WORLDS /* not for a run */ } nesy_audit_scope;

/* `nesy audit`: the reasoning shortcuts of a grounding config, or the verdict on a run's model.
 * For a run, NESY_CSV lists the images to label. Rank 0 does the work. */
nesy_status nesy_audit(const nesy_config *config, nesy_audit_scope scope, nesy_format format,
                       char **result);

/* Not collective. A finished run's scores, verdict and gallery as HTML that needs no other file and
 * has no script, to place in a page or a notebook. */
nesy_status nesy_run_html(const nesy_config *run, char **html);

/* ---- Prediction. Nothing here is collective. ---- */

typedef struct nesy_predictor nesy_predictor;

/* Loads a run's model. It needs nothing of the training data, and may outlive the config and the
 * session. It keeps the session's log and its data. */
nesy_status nesy_predictor_open(nesy_predictor **predictor, const nesy_config *run);
void nesy_predictor_close(nesy_predictor *predictor);

/* As JSON: the model's family, the input that it takes, and the names in its results. */
nesy_status nesy_predictor_describe(nesy_predictor *predictor, char **json);

typedef enum { NESY_UINT8, NESY_UINT16, NESY_FLOAT32 } nesy_type;

/* Pixels are integers, grey or RGB, of any size, and are scaled as those of a file would be. A
 * feature vector is 1 × 1 × its length, of NESY_FLOAT32. */
typedef struct {
    const void *data; /* [height][width][channels], without gaps */
    nesy_type type;
    int height, width, channels;
} nesy_image;

/* Grounding. Each run of `objects` images is an example. `objects` is a number that the knowledge
 * allows, or 1 for concepts without a label. The JSON has an array "examples" of what
 * `nesy predict --json --probabilities` prints. */
nesy_status nesy_predict(nesy_predictor *predictor, const nesy_image *images, int64_t count,
                         int objects, char **json);

/* Grounding, for lone objects. Fills probabilities[count][values of all concepts], in the order of
 * nesy_predictor_describe. */
nesy_status nesy_predict_probabilities(nesy_predictor *predictor, const nesy_image *images,
                                       int64_t count, float *probabilities);

typedef struct {
    const char *class_name; /* may be NULL for sgcls */
    float box[4];           /* x1, y1, x2, y2 in pixels */
    float score;            /* above 0; 1 for a sure one */
    const float *features;  /* [feature_count] */
} nesy_entity;

/* A model with vision needs the image, which then gives the size. One that also finds the entities
 * takes none. A model of boxes and classes alone takes either entities, or with the key
 * detector.weights an image without them. */
typedef struct {
    int width, height;
    int entity_count, feature_count;
    const nesy_entity *entities;
    const nesy_image *image;
} nesy_scene;

/* NeuroRule. The JSON has an array "graphs" of what `nesy predict --top TOP` prints. */
nesy_status nesy_predict_graphs(nesy_predictor *predictor, const nesy_scene *scenes, int64_t count,
                                int top, char **json);

/* `nesy rules`: the rules that a NeuroRule model has learned. */
nesy_status nesy_predictor_rules(nesy_predictor *predictor, nesy_format format, char **result);

/* Grounding. What nesy_predict computes for a lone object, for another framework to repeat, as the
 * Python package does for PyTorch. The JSON has "levels"; "nodes", the network's arrays and ops in
 * order, from one picture of the training size; and "outputs", the node of each concept's
 * log-probabilities. The ops may change with the release. *arrays is no text, but holds each
 * array's values at its "offset"; it too is for nesy_free. */
nesy_status nesy_predictor_network(nesy_predictor *predictor, char **json, char **arrays);

#ifdef __cplusplus
}
#endif

#endif
