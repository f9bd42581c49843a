#include "neurorule/settings.h"

#include "core/memory.h"
#include "data/levels.h"
#include "data/scenes/settings.h"
#include "neurorule/detector/settings.h"
#include "neurorule/rules/rule.h"
#include "train/edition.h"

static const ns_key keys[] = {
    {"task", NS_KEY_CHOICE, "predcls", .choices = NS_SGG_MODE_NAMES,
     .meaning = "The scene graph generation task, by what is given of an entity. `predcls`: its "
                "region and class. `sgcls`: its region and features. `sgdet`: a detector's output, "
                "or with vision nothing."},
    {"model.embedding", NS_KEY_INT, "64", .low = 1, .high = 4096,
     .meaning =
         "The width of an entity's vector in perception, the network that scores each pair."},
    {"model.hidden", NS_KEY_LIST, "[256, 256]", .low = 1, .high = 8192,
     .meaning = "The widths of the ReLU layers over a pair; at most 16 layers. `[]` is linear."},
    {"model.dropout", NS_KEY_REAL, "0", .high = 0.99,
     .meaning = "The dropout probability after each layer of `model.hidden`."},
    {"rules.count", NS_KEY_INT, "1000", .high = NS_MAX_RULES,
     .meaning = "The number of learned rule templates, rounded down to the same number for each "
                "head predicate. Written rules take their places first, up to 1,000 in all. 0 "
                "learns no rule, induced ones included."},
    {"rules.by_frequency", NS_KEY_BOOL, .default_value = "false",
     .meaning = "Gives each head predicate templates by the square root of its triplets, and at "
                "least one, in place of equal numbers."},
    {"rules.max_atoms", NS_KEY_INT, "4", .low = 2, .high = NS_RULE_ATOMS,
     .meaning = "The most atoms in a rule's body."},
    {"rules.depth", NS_KEY_INT, "1", .low = 1, .high = 16,
     .meaning = "The rounds of forward chaining, H."},
    {"rules.file", NS_KEY_PATH, .default_value = "",
     .meaning = "A file of written rules. Their bodies stay, and their weights learn. For a "
                "finished run they replace its own."},
    {"rules.mine", NS_KEY_BOOL, .default_value = "true",
     .meaning = "Rule mining: some templates start from bodies that predict their head in the "
                "training annotations."},
    {"rules.induced", NS_KEY_INT, "100", .high = NS_MAX_RULES, .former = "0",
     .meaning = "The most rules with rivals and negation that boosting adds at the end."},
    {"rules.residual", NS_KEY_BOOL, "true", .former = "false",
     .meaning = "Residual fusion: the rules only correct perception's logits. It holds unless "
                "`rules.trust` is above 0."},
    {"rules.prune_above", NS_KEY_INT, "128", .high = NS_MAX_ENTITIES, .former = "1024",
     .meaning =
         "A scene with more entities than this is pruned to the pairs that are near each other."},
    {"rules.pairs_per_entity", NS_KEY_INT, "16", .low = 1, .high = NS_MAX_ENTITIES,
     .meaning = "In a pruned scene, each entity keeps this many of the nearest."},
    {"rules.max_pairs", NS_KEY_INT, "0", .high = 1e6,
     .meaning = "Only this many pairs of a scene serve as atoms. It saves no time. 0: all."},
    {"rules.exists", NS_KEY_CHOICE, "power", .choices = NS_EXISTENTIAL_NAMES,
     .meaning = "The soft existential quantifier. `power` is (Σ v^(1/τ))^τ. `literal` is the "
                "paper's τ ln Σ exp(v/τ)."},
    {"rules.bias", NS_KEY_BOOL, .default_value = "true",
     .meaning =
         "Whether the rules of a head have the bias c. In the residual fusion they never do."},
    {"rules.detach", NS_KEY_BOOL, .default_value = "true",
     .meaning = "Keeps the rules' gradients out of perception."},
    {"rules.rate", NS_KEY_REAL, "0.1", .high = 1e30,
     .meaning = "The learning rate of the rules and the fusion."},
    {"rules.trust", NS_KEY_REAL, "0", .high = 1,
     .meaning = "Outside the residual fusion, a logit is u · perception + v · rules + d. It starts "
                "at v = trust, u = 1 − trust and d = 0."},
    {"rules.learn_fusion", NS_KEY_BOOL, .default_value = "true",
     .meaning = "Whether the fusion's u, v and d learn. If false they stay where they start, so "
                "set `rules.trust` above 0."},
    {"rules.first_temperature", NS_KEY_REAL, "0.5", .low = 0.05, .high = 1,
     .meaning = "The temperature τ of the soft rules at the start of the `joint` phase."},
    {"rules.last_temperature", NS_KEY_REAL, "0.1", .low = 0.05, .high = 1,
     .meaning = "The temperature τ from the end of the `joint` phase on, and whenever soft rules "
                "are scored."},
    {"rules.drop_below", NS_KEY_REAL, "0.01", .high = 1e6,
     .meaning = "Hardened rules of a smaller weight are dropped at the end."},
    {"rules.min_cost", NS_KEY_REAL, "1", .high = 1e9, .former = "0",
     .meaning = "A learned rule is dropped at the end if the summed validation loss rises by less "
                "than this without it, or if it has no support. 0 keeps them."},
    {"loss.penalty", NS_KEY_REAL, "0.1", .high = 1e6,
     .meaning = "λ, the weight of both regularisers: sparsity and the semantic one."},
    {"loss.sparsity", NS_KEY_CHOICE, "mean", .choices = NS_SPARSITY_NAMES,
     .meaning =
         "Whether the L1 penalty is the mean or the sum of the sizes of the rules' weights."},
    {"loss.semantic", NS_KEY_REAL, "1", .high = 1e6,
     .meaning = "A further factor on the semantic regulariser, which draws a rule's body towards "
                "predicates like its head."},
    {"loss.negatives", NS_KEY_BOOL, .default_value = "true",
     .meaning = "Whether a triplet that is not annotated counts as false."},
    {"loss.choice", NS_KEY_REAL, "1", .high = 1e6, .former = "0",
     .meaning = "The weight of a softmax cross-entropy over the predicates of annotated pairs."},
    {"loss.scene_triplets", NS_KEY_INT, "20", .high = 1e9, .former = "0",
     .meaning = "A scene with more triplets weighs as much as one with this many. 0: no limit."},
    {"loss.class_weights", NS_KEY_BOOL, .default_value = "false",
     .meaning = "Against class imbalance, for mean recall: weighs a true triplet by √(the "
                "commonest predicate's count / its own)."},
    {"loss.max_class_weight", NS_KEY_REAL, "10", .low = 1, .high = 1e6,
     .meaning = "The cap on the weights of `loss.class_weights`."},
    {"phases.perception", NS_KEY_REAL, "0.2", .high = 1,
     .meaning = "The share of all steps in the first phase, `perceive`, which has no rules."},
    {"phases.refine", NS_KEY_REAL, "0.15", .high = 1,
     .meaning = "The share of all steps in the third phase, in which only the rules and the fusion "
                "learn. The second, `joint`, takes what the others leave."},
    {"phases.hardened", NS_KEY_REAL, "0.15", .high = 1,
     .meaning = "The share of all steps in which the rules are discrete. The `induced` phase takes "
                "half of it."},
    {"train.init", NS_KEY_PATH, .default_value = "",
     .meaning = "For fine-tuning: a finished run whose vision, perception, fusion and rules start "
                "this one."},
    {"train.mirror", NS_KEY_BOOL, .default_value = "false",
     .meaning = "Data augmentation: flips the boxes of half the scenes horizontally in each step; "
                "features stay as they are. While vision learns, the pictures flip too. Once it is "
                "frozen, nothing does."},
    {"train.mirror_swaps", NS_KEY_TEXT, .default_value = "",
     .meaning =
         "The predicates that change places in a flipped scene, in twos: `\"left of, right of\"`."},
    {"train.epochs", NS_KEY_INT, "20", .low = 1, .high = 1e7,
     .meaning =
         "The epochs, over all phases. When a run resumes with more, its last phase gets them."},
    {"train.schedule", NS_KEY_CHOICE, "cosine", .choices = NS_SCHEDULE_NAMES,
     .meaning = "The learning-rate schedule. With `cosine`, the rates of perception and of the "
                "rules fall to 0 over the first two phases, and again over each later one."},
    {0},
};

ns_config *ns_neurorule_config(void)
{
    const ns_key *const tables[] = {ns_run_keys,
                                    ns_edition_keys,
                                    ns_scene_keys,
                                    keys,
                                    ns_open_keys,
                                    ns_train_keys,
                                    ns_scene_eval_keys,
                                    ns_vision_keys,
                                    ns_mask2former_keys,
                                    ns_detector_keys,
                                    NULL};
    ns_config *config = ns_config_new();
    for (int i = 0; tables[i]; i++)
        ns_config_declare(config, tables[i]);
    return config;
}

const char *ns_sgg_mode_name(ns_sgg_mode mode)
{
    static const char *const names[] = {
        [NS_PREDCLS] = "predcls", [NS_SGCLS] = "sgcls", [NS_SGDET] = "sgdet"};
    return names[mode];
}

static ns_status read_training(ns_neurorule_settings *s, const ns_config *config, ns_error *err)
{
    s->train.loop = ns_loop_settings_from(config);
    s->train.optimizer = ns_optimizer_settings_from(config);
    s->train.init = ns_config_text(config, "train.init");
    s->train.mirror = ns_config_bool(config, "train.mirror");
    s->train.mirror_swaps = ns_config_text(config, "train.mirror_swaps");
    s->phases.perception = ns_config_real(config, "phases.perception");
    s->phases.refine = ns_config_real(config, "phases.refine");
    s->phases.hardened = ns_config_real(config, "phases.hardened");
    double shares = s->phases.perception + s->phases.refine + s->phases.hardened;
    if (shares > 1 + 1e-9)
        return ns_config_fail(config, "phases.perception", err,
                              "with phases.refine and phases.hardened it makes %g of the steps; "
                              "they may make at most 1",
                              shares);
    if (s->train.optimizer.lr < 1e-20f) /* the rules' rate is a multiple of it */
        return ns_config_fail(config, "train.rate", err, "must be above 0");
    return NS_OK;
}

static ns_status read_model(ns_neurorule_settings *s, const ns_config *config, ns_error *err)
{
    const ns_int_table *hidden = ns_config_table(config, "model.hidden");
    if (hidden->columns > NS_MAX_HIDDEN_LAYERS)
        return ns_config_fail(config, "model.hidden", err, "more than %d layers",
                              NS_MAX_HIDDEN_LAYERS);
    s->model.layers = hidden->columns;
    for (int i = 0; i < hidden->columns; i++)
        s->model.hidden[i] = hidden->values[i];
    s->model.embedding = (int)ns_config_int(config, "model.embedding");
    s->model.dropout = (float)ns_config_real(config, "model.dropout");
    return NS_OK;
}

static ns_status read_rules(ns_neurorule_settings *s, const ns_config *config, ns_error *err)
{
    s->rules.count = (int)ns_config_int(config, "rules.count");
    s->rules.by_frequency = ns_config_bool(config, "rules.by_frequency");
    s->rules.max_atoms = (int)ns_config_int(config, "rules.max_atoms");
    s->rules.depth = (int)ns_config_int(config, "rules.depth");
    s->rules.file = ns_config_text(config, "rules.file");
    s->rules.replace = ns_config_is_assigned(config, "rules.file") && *s->rules.file;
    s->rules.induced = s->rules.count > 0 ? (int)ns_config_int(config, "rules.induced") : 0;
    s->rules.pruning = (ns_pruning){(int)ns_config_int(config, "rules.prune_above"),
                                    (int)ns_config_int(config, "rules.pairs_per_entity")};
    s->rules.min_cost = ns_config_real(config, "rules.min_cost");
    s->rules.mine = ns_config_bool(config, "rules.mine");
    s->rules.max_pairs = (int)ns_config_int(config, "rules.max_pairs");
    s->rules.exists = (ns_existential)ns_config_choice(config, "rules.exists");
    s->rules.bias = ns_config_bool(config, "rules.bias");
    s->rules.detach = ns_config_bool(config, "rules.detach");
    s->rules.lr = (float)ns_config_real(config, "rules.rate");
    s->rules.trust = (float)ns_config_real(config, "rules.trust");
    s->rules.learn_fusion = ns_config_bool(config, "rules.learn_fusion");
    s->rules.first_temperature = ns_config_real(config, "rules.first_temperature");
    s->rules.last_temperature = ns_config_real(config, "rules.last_temperature");
    s->rules.drop_below = ns_config_real(config, "rules.drop_below");
    s->rules.residual = ns_config_bool(config, "rules.residual") && s->rules.trust == 0;
    if (s->rules.residual)
        s->rules.bias = s->rules.learn_fusion = false;
    else if (!s->rules.learn_fusion && s->rules.trust == 0)
        return ns_config_fail(config, "rules.learn_fusion", err,
                              "with rules.trust at 0, the rules would never count");
    return NS_OK;
}

static void read_loss(ns_neurorule_settings *s, const ns_config *config)
{
    s->loss.penalty = (float)ns_config_real(config, "loss.penalty");
    s->loss.sparsity = (ns_sparsity_reduction)ns_config_choice(config, "loss.sparsity");
    s->loss.semantic = (float)ns_config_real(config, "loss.semantic");
    s->loss.negatives = ns_config_bool(config, "loss.negatives");
    s->loss.choice = (float)ns_config_real(config, "loss.choice");
    s->loss.scene_triplets = (int)ns_config_int(config, "loss.scene_triplets");
    s->loss.class_weights = ns_config_bool(config, "loss.class_weights");
    s->loss.max_class_weight = ns_config_real(config, "loss.max_class_weight");
}

/* Also the keys of the data that vision reads, or rules out. */
static ns_status read_vision(ns_vision_settings *vision, const ns_config *config, ns_error *err)
{
    static const char *const excluded[] = {"data.detections", "data.features", "data.regions"};
    *vision = ns_vision_settings_from(config);
    if (!ns_has_vision(vision))
        return *vision->weights ? ns_config_fail(config, "vision.weights", err,
                                                 "needs vision.model = \"mask2former\"")
                                : NS_OK;
    for (int i = 0; i < NS_COUNT(excluded); i++) {
        if (*ns_config_text(config, excluded[i]))
            return ns_config_fail(
                config, excluded[i], err,
                "with vision.model, entities and features come from the pictures");
    }
    if (vision->frozen && !*vision->weights && !*ns_config_text(config, "train.init"))
        return ns_config_fail(config, "vision.frozen", err,
                              "needs trained weights, from train.init or vision.weights");
    if (vision->size.height == 0)
        return ns_config_fail(config, "vision.size", err, "expected [side] or [height, width]");
    NS_TRY(ns_check_levels(config, err));
    vision->levels = ns_levels_of_config(config);
    vision->max_detections = (int)ns_config_int(config, "data.max_detections");
    return NS_OK;
}

ns_status ns_neurorule_settings_read(ns_neurorule_settings *settings, const ns_config *config,
                                     ns_error *err)
{
    const char *format = ns_config_text(config, "data.format");
    bool genome = ns_key_matches(format, "vg150 visual_genome gqa");
    *settings =
        (ns_neurorule_settings){.mode = (ns_sgg_mode)ns_config_choice(config, "task"),
                                .seed = (uint64_t)ns_config_int(config, "seed"),
                                .first_edition = ns_config_int(config, "defaults") == 1,
                                .generated_data = ns_key_matches(format, "planted rendered"),
                                .eval = ns_scene_eval_settings_from(
                                    config, genome ? NS_PROTOCOL_VG : NS_PROTOCOL_SINGLEMPO)};
    read_loss(settings, config);
    NS_TRY(read_training(settings, config, err));
    NS_TRY(read_model(settings, config, err));
    NS_TRY(read_rules(settings, config, err));
    NS_TRY(read_vision(&settings->vision, config, err));
    return ns_open_vocabulary_settings_read(&settings->open, config, err);
}
