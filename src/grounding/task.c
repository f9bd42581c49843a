#include "grounding/task.h"

#include "core/log.h"
#include "core/memory.h"
#include "data/images/dataset_digest.h"
#include "data/images/outline.h"
#include "data/images/withheld.h"
#include "grounding/methods/list.h"
#include "grounding/model_file.h"
#include "grounding/trainer.h"
#include "vision/backbones/backbone_files.h"

/* The search's E step needs a diagram. Without one even for a part of the knowledge, the paper's
 * proxy takes its place if the config names one. Otherwise none does: nothing would check it. */
static void relax_for_search(ns_grounding_task *task)
{
    ns_grounding_settings *settings = &task->settings;
    task->relaxation = ns_relax(&task->knowledge);
    if (task->relaxation.covered > 0)
        return;
    task->search_skipped = true;
    settings->search.enabled = false;
    if (ns_names_a_proxy(&settings->proxy))
        return;
    settings->egp.align = false;
    settings->egp.mode = settings->egp.mode == NS_EGP_DIRECT ? NS_EGP_OFF : settings->egp.mode;
}

ns_status ns_grounding_task_load(ns_grounding_task *task, const ns_config *config, ns_comm *host,
                                 ns_error *err)
{
    return ns_grounding_task_load_to_depth(task, config, NS_WHOLE_DATA, host, err);
}

ns_status ns_grounding_task_load_to_depth(ns_grounding_task *task, const ns_config *config,
                                          ns_data_depth depth, ns_comm *host, ns_error *err)
{
    *task = (ns_grounding_task){.settings =
                                    ns_grounding_settings_from(config, ns_chosen_method(config))};
    NS_TRY(ns_comm_agree(host, ns_knowledge_from_config(&task->knowledge, config, err), err));
    if (task->knowledge.diagram.layers == 0 && ns_searches(&task->settings))
        relax_for_search(task);
    ns_backbone_spec spec;
    ns_extent size = {0};
    if (*task->settings.model.pretrained)
        NS_TRY(
            ns_comm_agree(host, ns_describe_pretrained(&spec, &size, &task->settings, err), err));
    NS_TRY((depth == NS_DATA_OUTLINE ? ns_dataset_outline : ns_dataset_load_for_size)(
        &task->dataset, config, size, &task->knowledge, host, err));
    const ns_split *train = &task->dataset.splits[NS_TRAIN];
    if (task->relaxation.covered > 0)
        task->relaxed_labels = ns_relax_labels(&task->relaxation, train->labels, train->examples);
    NS_TRY(ns_classifier_declare(&task->classifier, &task->settings, &train->images,
                                 &task->knowledge, err));
    return ns_trainer_check(&(ns_trainer_args){&task->classifier, .train = train}, err);
}

/* Of any kind, if none is wanted. */
static ns_status check_resnet(ns_grounding_task *task, const char *key, const char *folder,
                              ns_resnet_kind kind, ns_error *err)
{
    const ns_config *config = task->settings.config;
    if (!*folder)
        return ns_config_fail(
            config, key, err,
            "give the folder of a pretrained ResNet; tools/download_model.sh fetches one");
    ns_status status = kind == NS_NO_RESNET ? ns_resnet_identify(&kind, folder, err) : NS_OK;
    ns_backbone_spec spec = ns_plain_resnet(kind);
    uint64_t digest = 0;
    if (status == NS_OK)
        status = ns_backbone_check(&spec, folder, &digest, err);
    task->resnet_digest = ns_subkey(task->resnet_digest, digest);
    return status == NS_OK ? NS_OK : ns_config_blame(config, key, err);
}

static ns_status check_weights(ns_grounding_task *task, ns_error *err)
{
    const ns_grounding_settings *settings = &task->settings;
    const ns_backbone_spec *spec = &task->classifier.backbone.spec;
    const char *folder = settings->model.pretrained;
    if (*folder && ns_backbone_check(spec, folder, &task->backbone_digest, err) != NS_OK)
        return ns_config_blame(settings->config, "model.pretrained", err);
    if (!*folder && ns_classifier_has_backbone(&task->classifier))
        NS_TRY(check_resnet(task, "model.weights", settings->model.resnet_weights,
                            settings->model.resnet, err));
    for (int i = 0; i < task->plan.count; i++) {
        if (task->plan.sources[i].encoder == NS_ENCODER_RESNET)
            return check_resnet(task, "egp.proxy.weights", settings->proxy.encoder.weights,
                                NS_NO_RESNET, err);
    }
    return NS_OK;
}

static ns_status open_init(ns_grounding_task *task, const char *folder, ns_error *err)
{
    if (!ns_folder_has(folder, NS_RUN_MODEL))
        return ns_fail(err, NS_BAD_INPUT, "%s: is no finished run: it has no %s", folder,
                       NS_RUN_MODEL);
    NS_TRY(ns_model_open(&task->init, folder, err));
    return ns_params_check(&task->classifier.net.params, task->init, err);
}

ns_status ns_grounding_task_ready(ns_grounding_task *task, ns_error *err)
{
    const ns_grounding_settings *settings = &task->settings;
    NS_TRY(check_weights(task, err));
    if (*settings->training.init && open_init(task, settings->training.init, err) != NS_OK)
        return ns_config_blame(settings->config, "train.init", err);
    /* An earlier model may have learned any of them, unless it says which. */
    bool withholds = !task->init || ns_model_supervised_images(task->init, &task->supervised);
    ns_withhold_labels(&task->dataset.splits[NS_TRAIN], &task->knowledge.vocabulary,
                       withholds ? settings->data.withheld_share : 0, &task->supervised);
    return NS_OK;
}

ns_status ns_grounding_task_extract_features(ns_grounding_task *task, const ns_context *context,
                                             ns_error *err)
{
    const ns_grounding_settings *settings = &task->settings;
    const char *folder = settings->model.pretrained;
    if (!*folder)
        return NS_OK;
    const ns_backbone *backbone = &task->classifier.backbone;
    ns_frozen_backbone_open(&task->frozen_backbone, &backbone->spec, backbone->size,
                            context->backend);
    NS_TRY(ns_comm_agree(
        context->host,
        ns_backbone_load(&task->frozen_backbone.backbone, context->backend, folder, err), err));
    bool frozen = task->classifier.extracted;
    if (frozen && settings->model.shift > 0)
        ns_log("warning: train.shift has no effect, since a frozen model.pretrained sees each "
               "picture once");
    ns_status status = ns_extract_split_features(
        &task->frozen_backbone, context, settings->config, settings->training.loop.max_seconds,
        task->dataset.splits, frozen ? NS_SPLITS : NS_TRAIN + 1, err);
    if (!frozen)
        ns_frozen_backbone_close(&task->frozen_backbone);
    return status;
}

ns_status ns_grounding_task_load_model(ns_grounding_task *task, const ns_context *context,
                                       const ns_safetensors *file, ns_split_id first,
                                       ns_split_id end, ns_error *err)
{
    ns_classifier *classifier = &task->classifier;
    NS_TRY(ns_comm_agree(
        context->host,
        ns_classifier_load(classifier, &task->frozen_backbone, context->backend, file, err), err));
    if (!classifier->extracted)
        return NS_OK;
    return ns_extract_split_features(&task->frozen_backbone, context, task->settings.config, 0,
                                     task->dataset.splits + first, (int)(end - first), err);
}

ns_grounding_task ns_searched_task(const ns_grounding_task *task)
{
    ns_grounding_task searched = *task;
    if (task->relaxed_labels) {
        searched.knowledge = task->relaxation.knowledge;
        searched.dataset.splits[NS_TRAIN].labels = task->relaxed_labels;
    }
    return searched;
}

void ns_grounding_task_free(ns_grounding_task *task)
{
    ns_relaxation_free(&task->relaxation);
    free(task->relaxed_labels);
    ns_safetensors_close(task->init);
    ns_interner_free(&task->supervised);
    ns_proxy_plan_free(&task->plan);
    ns_frozen_backbone_close(&task->frozen_backbone);
    ns_net_free(&task->classifier.net);
    ns_dataset_free(&task->dataset);
    ns_knowledge_free(&task->knowledge);
    ns_grounding_settings_free(&task->settings);
}

static uint64_t fingerprint(const ns_grounding_task *task)
{
    const ns_vocabulary *vocabulary = &task->knowledge.vocabulary;
    uint64_t key = task->backbone_digest;
    if (task->init)
        key = ns_safetensors_hash(key, task->init);
    for (ns_split_id id = NS_TRAIN; id <= NS_VALIDATION; id++) {
        const ns_split *split = &task->dataset.splits[id];
        size_t each = (size_t)split->examples * sizeof(int32_t);
        key = ns_image_set_hash(key, &split->images);
        key = ns_hash(key, split->image_of, each * vocabulary->objects);
        key = ns_hash(key, split->labels, each * task->knowledge.diagram.label_size);
        if (split->given)
            key = ns_hash(key, split->given,
                          (size_t)split->images.count * vocabulary->concepts * sizeof(int32_t));
    }
    for (int i = 0; i < task->plan.count; i++) {
        if (task->plan.sources[i].imported.count > 0)
            key = ns_proxy_source_hash(key, &task->plan.sources[i]);
    }
    return key;
}

ns_data_digest ns_grounding_task_digest(const ns_grounding_task *task)
{
    const ns_grounding_settings *settings = &task->settings;
    ns_data_digest digest = ns_dataset_digest(&task->dataset, &task->knowledge);
    bool lacks_weights = (*settings->model.pretrained && !task->backbone_digest) ||
                         (*settings->training.init && !task->init);
    digest.training = lacks_weights ? 0 : fingerprint(task);
    digest.weights = task->resnet_digest;
    /* The other inputs count too where they are the same for every seed. */
    if (digest.source)
        digest.source =
            task->init || *settings->proxy.embeddings
                ? 0
                : ns_subkey(ns_subkey(digest.source, task->backbone_digest), digest.weights);
    return digest;
}
