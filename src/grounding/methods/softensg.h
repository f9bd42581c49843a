/* SoftenSG (Li et al., ICLR 2023). Each example keeps one assignment that has its label. An
 * annealed Metropolis-Hastings chain moves it, and the classifier learns it by cross-entropy. At
 * the temperature 1/n, for n slots, the chain samples the posterior of the EGP paper's equation
 * (3). A last stage learns the classifier's own predictions, wherever they have the label. */
#ifndef NS_GROUNDING_METHODS_SOFTENSG_H
#define NS_GROUNDING_METHODS_SOFTENSG_H

#include "grounding/trainer.h"

/* Fused: every step samples and learns. Source: as in the authors' code, nine epochs only sample,
 * and the tenth only learns. */
typedef enum { NS_SOFTENSG_FUSED, NS_SOFTENSG_SOURCE } ns_softensg_schedule;
#define NS_SOFTENSG_SCHEDULE_NAMES "fused, source"

typedef enum { NS_COOLING_LOG, NS_COOLING_EXP, NS_COOLING_LINEAR } ns_cooling;
#define NS_COOLING_NAMES "log, exp, linear"

typedef struct {
    ns_softensg_schedule schedule;
    int sampler_steps, dropped_slots;
    double temperature; /* at the start */
    ns_cooling cooling;
    double warm_up, stage2; /* shares of the steps */
    float stage2_weight_decay;
} ns_softensg_settings;

typedef struct {
    const ns_softensg_settings *settings;
    ns_advance_chains_args sampler;
    double temperature, max_temperature;
    int64_t first_annealed_epoch;
    int64_t coolings; /* applied so far to `temperature` */
} ns_softensg_state;

extern const ns_method ns_softensg_method;

/* For methods that build on it. */
ns_softensg_settings ns_softensg_settings_from(const ns_config *config);

/* trainer->state must be an ns_softensg_state. It borrows the settings. */
void ns_add_softensg_phases(ns_trainer *trainer, const ns_softensg_settings *settings);

#endif
