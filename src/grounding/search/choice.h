/* Chooses a grounding by its held-out information, and turns it into the proxies of a run. The
 * search is no part of the EGP paper. */
#ifndef NS_GROUNDING_SEARCH_CHOICE_H
#define NS_GROUNDING_SEARCH_CHOICE_H

#include "grounding/task.h"

/* Checkpoints hold these numbers. */
typedef enum { NS_CHOSE_MIXTURE, NS_CHOSE_PLAIN, NS_CHOSE_CLUSTERS, NS_CHOICES } ns_choice_kind;
extern const char *const ns_choice_names[NS_CHOICES];

typedef struct {
    struct {
        int64_t kind;               /* an ns_choice_kind */
        int64_t examples, mixtures; /* in the sample; fitted */
        /* Groundings that group the images otherwise, and that the chosen one does not clearly
         * lead. */
        int64_t rivals;
    } counts;
    struct {
        double information[NS_CHOICES]; /* of the best of each kind; NaN for one not tried */
        double reliability;             /* of the chosen one (candidate.h) */
    } figures;
    double seconds;
} ns_choice;

/* Collective. Takes the choice from the run's checkpoint, or else searches. *fitted gets a proxy
 * for each concept, whose clusters are its values. Both become a part of the checkpoint, so they
 * must outlive training. Free *fitted on failure too. */
ns_status ns_choose_grounding(ns_choice *choice, ns_fitted_proxies *fitted,
                              const ns_grounding_task *task, ns_run *run, ns_error *err);

/* From a loaded checkpoint alone, which must have been made from these images. */
ns_status ns_restore_choice(ns_choice *choice, ns_fitted_proxies *fitted,
                            const ns_grounding_task *task, ns_checkpoint *checkpoint,
                            ns_error *err);

/* The share of egp.weight that the proxies deserve: 0 where they are in doubt, rising to 1. */
double ns_choice_trust(const ns_choice *choice);

/* Whether it has nothing to add to the plain semantic loss. */
bool ns_choice_is_idle(const ns_choice *choice);

#endif
