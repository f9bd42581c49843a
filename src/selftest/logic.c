/* The kernels of kernels/logic.h, on sums of three digits. */
#include "logic/knowledge.h"
#include "selftest/inputs.h"
#include "selftest/selftest.h"

#define SLOTS 3
#define SYMBOLS 5
#define EXAMPLES 700
#define ROWS 601
#define GRADS ((int64_t)ROWS * SLOTS * SYMBOLS)

/* A last bit of expf can turn one draw, after which that chain goes its own way. */
#define STRAY_CHAINS 0.005

typedef struct {
    ns_logic_batch batch;
    int32_t *assignments; /* [EXAMPLES][SLOTS]: each has its label, but every third is unassigned */
} problem;

static problem draw_problem(ns_trial *t)
{
    char *names[] = {"digit"};
    int32_t sizes[] = {SYMBOLS};
    ns_knowledge knowledge;
    ns_error err;
    if (ns_knowledge_compile(&knowledge, "digit[0] + digit[1] + digit[2]",
                             (ns_vocabulary){SLOTS, 1, names, .sizes = sizes}, &err) != NS_OK)
        ns_fatal("%s", err.message);

    int32_t labels[EXAMPLES], assignments[EXAMPLES][SLOTS];
    for (int example = 0; example < EXAMPLES; example++) {
        for (int slot = 0; slot < SLOTS; slot++)
            assignments[example][slot] = ns_random_below(&t->random, SYMBOLS);
        ns_knowledge_label(&knowledge, assignments[example], &labels[example]);
        if (example % 3 == 0)
            assignments[example][0] = NS_UNASSIGNED;
    }
    problem p = {.assignments = NS_TRIAL_UPLOAD(t, assignments, EXAMPLES)};
    p.batch.diagram = ns_diagram_to_device(&knowledge.diagram, &t->device_memory);
    p.batch.step = ns_trial_step(t);
    p.batch.examples = ns_trial_examples(t, ROWS, EXAMPLES);
    p.batch.labels = NS_TRIAL_UPLOAD(t, labels, EXAMPLES);
    p.batch.log_q = ns_trial_log_distributions(t, (int64_t)ROWS * SLOTS, SYMBOLS);
    ns_knowledge_free(&knowledge);
    return p;
}

static void check_semantic_loss(ns_trial *t)
{
    ns_semantic_loss_args args = {.batch = draw_problem(t).batch};
    args.scratch = NS_TRIAL_BLANK(t, float, 2 * ROWS * args.batch.diagram.nodes);
    args.loss = NS_TRIAL_BLANK(t, float, ROWS);
    args.grad = NS_TRIAL_BLANK(t, float, GRADS);
    t->backend->semantic_loss(t->backend, &args, ROWS, 1);
    ns_trial_keep(t, args.loss, ROWS);
    ns_trial_keep(t, args.grad, GRADS);
}

static void check_assignment_loss(ns_trial *t)
{
    problem p = draw_problem(t);
    float *loss = NS_TRIAL_BLANK(t, float, ROWS), *grad = NS_TRIAL_BLANK(t, float, GRADS);
    NS_LAUNCH(t->backend, assignment_loss, ROWS, 1, p.batch, p.assignments, loss, grad);
    ns_trial_keep(t, loss, ROWS);
    ns_trial_keep(t, grad, GRADS);
}

static void check_feasible_argmax(ns_trial *t)
{
    problem p = draw_problem(t);
    NS_LAUNCH(t->backend, feasible_argmax, ROWS, 1, p.batch, p.assignments);
    ns_trial_keep_exact(t, p.assignments, sizeof(int32_t[EXAMPLES][SLOTS]));
}

static void check_advance_chains(ns_trial *t)
{
    static const ns_advance_chains_args samplers[] = {
        {.steps = 9, .dropped = 1},
        {.steps = 3, .dropped = 2, .start_informed = 1},
        {.steps = 1, .dropped = 1, .accept_all = 1},
    };
    for (int i = 0; i < NS_COUNT(samplers); i++) {
        ns_advance_chains_args args = samplers[i];
        ns_trial_variant(t, "%d steps, %d dropped", args.steps, args.dropped);
        problem p = draw_problem(t);
        int scratch = ROWS * (p.batch.diagram.nodes + p.batch.diagram.width);
        args.batch = p.batch;
        args.chains = 1;
        args.assignments = p.assignments;
        args.scratch = NS_TRIAL_BLANK(t, float, scratch);
        args.proposals = ns_trial_blank(t, sizeof(int32_t[ROWS][SLOTS]));
        t->backend->advance_chains(t->backend, &args, ROWS, 1);
        ns_trial_keep_chains(t, p.assignments, EXAMPLES, SLOTS);
    }
}

const ns_check ns_logic_checks[] = {
    NS_ENTRY_CHECK(semantic_loss, NS_ROUNDING),
    NS_ENTRY_CHECK(assignment_loss, NS_ROUNDING),
    NS_ENTRY_CHECK(feasible_argmax, NS_EXACT),
    NS_ENTRY_CHECK(advance_chains, STRAY_CHAINS),
    {0},
};
