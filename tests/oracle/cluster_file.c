/* usage: cluster-file CONF OUT [KEY=VALUE]...
 * Fits the proxy's stages on two threads, and writes embeddings, responsibilities and true concepts
 * for the Python peers. Prints the seconds that the clustering took, as JSON. */
#include "core/log.h"
#include "core/memory.h"
#include "cpu/cpu.h"
#include "grounding/config.h"
#include "grounding/egp/encoders/autoencoder.h"
#include "grounding/task.h"
#include "io/safetensors.h"

static ns_status fit(ns_config *config, ns_grounding_task *task, ns_run *run, char **arguments,
                     ns_error *err)
{
    NS_TRY(ns_config_read(config, arguments[1], err));
    for (char **assignment = arguments + 3; *assignment; assignment++)
        NS_TRY(ns_config_set(config, *assignment, err));
    NS_TRY(ns_grounding_task_load(task, config, ns_comm_solo(), err));
    const ns_image_set *images = &task->dataset.splits[NS_TRAIN].images;
    ns_proxy_settings settings = ns_proxy_settings_of(
        &task->settings.proxy, &(ns_proxy_source){.symbols = task->knowledge.vocabulary.sizes[0]});
    ns_encoding encoding;
    NS_TRY(ns_autoencode(run, images, &settings.encoder, &encoding, err));

    int64_t count = images->count, clusters = settings.clustering.clusters;
    float *responsibilities = NS_NEW(float, (count + 1) * clusters);
    double started = ns_now();
    ns_find_clusters(run->context, ns_all_columns(encoding.embeddings), &settings.clustering,
                     responsibilities, responsibilities + count * clusters, NULL);
    printf("{\"seconds\": %g}\n", ns_now() - started);
    ns_array arrays[] = {
        {"embeddings", NS_F32, {2, {count, settings.encoder.dims}}, encoding.embeddings.pixels},
        {"responsibilities", NS_F32, {2, {count, clusters}}, responsibilities},
        {"truth", NS_I32, {1, {count}}, task->dataset.truth[NS_TRAIN]}};
    ns_status status =
        ns_safetensors_write(arguments[2], (ns_file_format){"oracle", 1}, arrays, 3, err);
    free(responsibilities);
    ns_image_set_free(&encoding.embeddings);
    return status;
}

int main(int count, char **arguments)
{
    if (count < 3)
        return NS_BAD_INPUT;
    ns_context context = {
        .backend = ns_cpu_open(2, NS_SIMD_BEST), .host = ns_comm_solo(), .device = ns_comm_solo()};
    ns_config *config = ns_grounding_config();
    ns_grounding_task task = {0};
    ns_run run;
    ns_run_open_scratch(&run, &context);
    ns_error err;
    ns_status status = fit(config, &task, &run, arguments, &err);
    if (status != NS_OK)
        fprintf(stderr, "%s\n", err.message);
    ns_run_close(&run);
    ns_grounding_task_free(&task);
    ns_config_free(config);
    context.backend->close(context.backend);
    return (int)status;
}
