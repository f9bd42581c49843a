#include "grounding/output/predictions.h"

#include "core/memory.h"
#include "grounding/output/origins.h"
#include "io/json.h"
#include "render/markup.h"

typedef struct {
    int32_t value;
    double confidence;
} choice;

static const float *log_probs_of(const ns_prediction *p, int64_t object, int concept)
{
    return p->log_q + object * ns_first_value(p->vocabulary, p->vocabulary->concepts) +
           ns_first_value(p->vocabulary, concept);
}

static double probability(float log_q)
{
    return fmin(1, exp((double)log_q));
}

static choice choose(const ns_prediction *p, int64_t object, int concept)
{
    const float *log_q = log_probs_of(p, object, concept);
    int32_t value = ns_argmax(log_q, p->vocabulary->sizes[concept]);
    return (choice){value, probability(log_q[value])};
}

static ns_origin_columns columns_of(const ns_prediction *prediction)
{
    return (ns_origin_columns){!prediction->features, prediction->features || prediction->has_rows};
}

static void write_header(FILE *out, const ns_prediction *prediction)
{
    const ns_vocabulary *vocabulary = prediction->vocabulary;
    fputs("example,image", out);
    ns_put_origin_header(out, columns_of(prediction));
    for (int c = 0; c < vocabulary->concepts; c++)
        fprintf(out, ",%s,%s_confidence", vocabulary->names[c], vocabulary->names[c]);
    fputs(prediction->is_estimate ? ",label,label_probability_estimate"
                                  : ",label,label_probability",
          out);
    for (int c = 0; prediction->distributions && c < vocabulary->concepts; c++) {
        for (int32_t value = 0; value < vocabulary->sizes[c]; value++) {
            char *title =
                ns_format("%s=%s", vocabulary->names[c], ns_value_name(vocabulary, c, value).text);
            ns_put_csv_value(out, title);
            free(title);
        }
    }
    fputc('\n', out);
}

void ns_write_prediction_csv(FILE *out, const ns_prediction *prediction, bool first)
{
    if (first)
        write_header(out, prediction);
    for (int object = 0; object < prediction->objects; object++) {
        const ns_image_origin *origin = &prediction->origins[object];
        ns_put_csv(out, prediction->id);
        fputc(',', out);
        ns_put_csv(out, origin->image);
        ns_put_origin_cells(out, origin, columns_of(prediction));
        for (int c = 0; c < prediction->vocabulary->concepts; c++) {
            choice chosen = choose(prediction, object, c);
            ns_put_csv_value(out, ns_value_name(prediction->vocabulary, c, chosen.value).text);
            fprintf(out, ",%.6f", chosen.confidence);
        }
        if (prediction->label)
            ns_put_csv_value(out, prediction->label);
        fprintf(out, prediction->label ? ",%.6g" : ",,", prediction->probability);
        int values = ns_first_value(prediction->vocabulary, prediction->vocabulary->concepts);
        for (int at = 0; prediction->distributions && at < values; at++)
            fprintf(out, ",%.6g", probability(log_probs_of(prediction, object, 0)[at]));
        fputc('\n', out);
    }
}

static void add_object(ns_json *json, const ns_prediction *prediction, int object)
{
    const ns_vocabulary *vocabulary = prediction->vocabulary;
    ns_json_object(json, NULL);
    ns_origin_json(json, &prediction->origins[object]);
    ns_json_object(json, "concepts");
    for (int c = 0; c < vocabulary->concepts; c++) {
        choice chosen = choose(prediction, object, c);
        ns_json_object(json, vocabulary->names[c]);
        ns_json_int(json, "value", chosen.value);
        ns_json_text(json, "name", ns_value_name(vocabulary, c, chosen.value).text);
        ns_json_real(json, "confidence", chosen.confidence);
        if (prediction->distributions) {
            ns_json_array(json, "probabilities");
            for (int value = 0; value < vocabulary->sizes[c]; value++)
                ns_json_real(json, NULL, probability(log_probs_of(prediction, object, c)[value]));
            ns_json_end_array(json);
        }
        ns_json_end_object(json);
    }
    ns_json_end_object(json);
    ns_json_end_object(json);
}

void ns_write_prediction_json(FILE *out, const ns_prediction *prediction)
{
    ns_json *json = ns_json_new(false);
    ns_json_int(json, "format_version", NS_JSON_VERSION);
    ns_json_text(json, "example", prediction->id);
    ns_json_text(json, "verdict", *prediction->verdict ? prediction->verdict : "unknown");
    if (prediction->label) {
        ns_json_text(json, "label", prediction->label);
        ns_json_real(json, "label_probability", prediction->probability);
        if (prediction->is_estimate)
            ns_json_bool(json, "label_probability_is_estimate", true);
    }
    ns_json_array(json, "objects");
    for (int object = 0; object < prediction->objects; object++)
        add_object(json, prediction, object);
    ns_json_end_array(json);
    char *text = ns_json_finish(json);
    fprintf(out, "%s\n", text);
    free(text);
}
