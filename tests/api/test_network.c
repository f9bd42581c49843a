/* nesy_predictor_network. tests/python/test_torch.py runs the ops. */
#include <yajl/yajl_tree.h>

#include "api/nesy.h"
#include "core/memory.h"
#include "grounding/model_file.h"
#include "tests/support/test.h"

#define PRETRAINED "tests/fixtures/pretrained-1-finished"

static nesy_predictor *open_fixture(const char *folder)
{
    nesy_session *session;
    nesy_config *run;
    nesy_predictor *predictor;
    if (nesy_session_open(&session) || nesy_config_load_run(&run, session, folder, NULL) ||
        nesy_config_set(run, "device", "cpu") || nesy_predictor_open(&predictor, run))
        ns_fatal("%s", nesy_error());
    nesy_config_free(run);
    nesy_session_close(session);
    return predictor;
}

static yajl_val member(yajl_val object, const char *key)
{
    return yajl_tree_get(object, (const char *[]){key, NULL}, yajl_t_any);
}

static bool is_op(yajl_val node, const char *op)
{
    return strcmp(member(node, "op")->u.string, op) == 0;
}

static bool has_stored_values(yajl_val node, const char *arrays, const ns_safetensors *file)
{
    yajl_val sizes = member(node, "shape");
    ns_array stored = {member(node, "name")->u.string, NS_F32,
                       .shape.rank = (int)sizes->u.array.len};
    for (int axis = 0; axis < stored.shape.rank; axis++)
        stored.shape.sizes[axis] = sizes->u.array.values[axis]->u.number.i;
    size_t bytes = (size_t)ns_shape_count(stored.shape) * sizeof(float);
    stored.data = ns_alloc(1, bytes);
    bool same = ns_safetensors_get(file, &stored, &(ns_error){""}) == NS_OK &&
                memcmp(stored.data, arrays + member(node, "offset")->u.number.i, bytes) == 0;
    free(stored.data);
    return same;
}

TEST(a_network_leads_from_the_picture_through_the_stored_weights_to_each_concept)
{
    nesy_predictor *predictor = open_fixture(PRETRAINED);
    char *text, *arrays;
    CU_ASSERT_FATAL(nesy_predictor_network(predictor, &text, &arrays) == NESY_OK);
    nesy_predictor_close(predictor);
    ns_safetensors *file;
    CU_ASSERT_FATAL(ns_model_open(&file, PRETRAINED, &(ns_error){""}) == NS_OK);
    yajl_val network = yajl_tree_parse(text, NULL, 0),
             *nodes = member(network, "nodes")->u.array.values;
    int count = (int)member(network, "nodes")->u.array.len, parameters = 0, buffers = 0,
        attentions = 0;
    bool *from_picture = NS_NEW(bool, count + 1);
    for (int number = 1; number <= count; number++) {
        yajl_val node = nodes[number - 1], inputs = member(node, "inputs");
        from_picture[number] = is_op(node, "input");
        for (size_t i = 0; inputs && i < inputs->u.array.len; i++) {
            int64_t input = inputs->u.array.values[i]->u.number.i;
            CU_ASSERT_FATAL(input >= (i == 0) && input < number);
            from_picture[number] |= from_picture[input];
        }
        if (is_op(node, "parameter") || is_op(node, "buffer"))
            CU_ASSERT(has_stored_values(node, arrays, file));
        parameters += is_op(node, "parameter");
        buffers += is_op(node, "buffer");
        attentions += is_op(node, "attention");
    }
    /* DINOv2's embeddings, 2 layers and last norm, then the scaler and 2 layers. */
    CU_ASSERT_EQUAL(parameters, 4 + 2 * 15 + 2 + 2 * 2);
    CU_ASSERT_EQUAL(buffers, 2 * 2 + 2);
    CU_ASSERT_EQUAL(attentions, 2);
    CU_ASSERT_EQUAL(member(member(network, "outputs"), "digit")->u.number.i, count);
    CU_ASSERT(is_op(nodes[count - 1], "log_softmax") && from_picture[count]);
    free(from_picture);
    yajl_tree_free(network);
    ns_safetensors_close(file);
    nesy_free(text);
    nesy_free(arrays);
}

TEST(a_refused_network_leaves_no_results)
{
    nesy_predictor *predictor = open_fixture("tests/fixtures/neurorule-2-finished");
    char stale, *text = &stale, *arrays = &stale;
    CU_ASSERT(nesy_predictor_network(predictor, &text, &arrays) == NESY_BAD_INPUT);
    CU_ASSERT(!text && !arrays && strstr(nesy_error(), "needs a grounding run"));
    CU_ASSERT(nesy_predictor_network(predictor, &text, NULL) == NESY_BAD_INPUT);
    CU_ASSERT(strstr(nesy_error(), "arrays is NULL") != NULL);
    CU_ASSERT(nesy_predictor_network(NULL, &text, &arrays) == NESY_BAD_INPUT);
    nesy_predictor_close(predictor);
}
