#include "data/scenes/diagnostics.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "core/memory.h"
#include "core/printable.h"

#define LISTED_IMAGES 12
#define LISTING_BYTES 1850

const ns_diagnostic_kind ns_diagnostic_kinds[NS_DIAGNOSTIC_KINDS] = {
    [NS_FAULT_FIELD] = {"bad_field", "fault", "missing or malformed fields"},
    [NS_FAULT_CATEGORY] = {"bad_category", "fault", "class or predicate ids that name nothing"},
    [NS_FAULT_DUPLICATE] = {"duplicate", "fault", "ids or names given twice"},
    [NS_FAULT_BOX] = {"bad_box", "fault", "boxes of negative size"},
    [NS_FAULT_FEATURES] = {"bad_features", "fault", "unusable features"},
    [NS_FAULT_MASK] = {"bad_mask", "fault", "unusable masks"},
    [NS_FAULT_DANGLING] = {"dangling_reference", "fault", "references to what does not exist",
                           "data.skip_dangling = true skips such references"},
    [NS_FAULT_SCALE] = {"bad_scale", "fault", "images whose boxes are at another scale",
                        "data.misscaled_boxes = \"skip\" or \"keep\" goes on"},
    [NS_FAULT_IMAGE] = {"unreadable_picture", "fault", "pictures or masks that cannot be read",
                        "data.skip_bad_pictures = true skips them"},
    [NS_FOUND_UNKNOWN_IMAGE] = {"unknown_image", "dropped", "records of unknown images"},
    [NS_FOUND_UNKNOWN_CLASS] = {"unknown_class", "dropped", "entities outside the vocabulary"},
    [NS_FOUND_UNKNOWN_PREDICATE] = {"unknown_predicate", "dropped",
                                    "relations outside the vocabulary"},
    [NS_FOUND_SURPLUS_ENTITY] = {"surplus_entity", "dropped", "entities past data.max_entities"},
    [NS_FOUND_SURPLUS_DETECTION] = {"surplus_detection", "dropped",
                                    "detections past data.max_detections"},
    [NS_FOUND_DANGLING] = {"dangling", "dropped", "relations of an entity that does not exist"},
    [NS_FOUND_DROPPED_ENDPOINT] = {"dropped_endpoint", "dropped", "relations of a dropped entity"},
    [NS_FOUND_MISSCALED] = {"misscaled", "dropped", "images whose boxes are at another scale"},
    [NS_FOUND_BAD_IMAGE] = {"bad_picture", "dropped", "images whose picture cannot be read"},
    [NS_FOUND_OVERLAP] = {"overlapping", "dropped", "images whose picture is in another split"},
    [NS_FOUND_REPEAT] = {"repeat", "repaired", "repeated relations, merged"},
    [NS_FOUND_REPEATED_OBJECT] = {"repeated_object", "repaired", "repeated objects, merged"},
    [NS_FOUND_UNLISTED_OBJECT] = {"unlisted_object", "repaired",
                                  "objects taken from the relations that name them"},
    [NS_FOUND_OTHER_NAME] = {"other_name", "repaired",
                             "other names of an object, which keeps its first"},
    [NS_FOUND_CLIPPED] = {"clipped", "repaired", "boxes clipped to their image"},
    [NS_FOUND_OTHER_ENDING] = {"other_ending", "repaired", "sizes filed under another ending"},
    [NS_FOUND_NO_SIZE] = {"no_size", "repaired",
                          "images without a size, given that of their boxes"},
    [NS_FOUND_SHARED_ID] = {"shared_id", "repaired",
                            "images renamed, as another split has their id"},
    [NS_FOUND_NO_FEATURES] = {"no_features", "repaired", "entities without features, given zeros"},
    [NS_FOUND_NEW_NAME] = {"new_name", "noted", "names that the training file lacks"},
    [NS_FOUND_SELF_RELATION] = {"self_relation", "noted",
                                "relations of an entity with itself, which training skips"},
    [NS_FOUND_TINY_BOX] = {"tiny_box", "noted", "boxes less than a pixel wide or high"},
    [NS_FOUND_STRAY_SCALE] = {"stray_scale", "noted", "lone images with boxes at another scale"},
    [NS_FOUND_MISFIT] = {"misfit", "noted", "pictures of another shape than annotated"},
    [NS_FOUND_EMPTY_MASK] = {"empty_mask", "noted", "detections without a pixel in their PNG"},
    [NS_FOUND_ABSENT_SEGMENT] = {"absent_segment", "noted", "masks that lack an annotated segment"},
    [NS_FOUND_NO_MASKS] = {"no_masks", "noted", "reasons to go without masks"},
    [NS_FOUND_NO_DETECTIONS] = {"no_detections", "noted", "images without detections"},
};

void ns_diagnostics_add(ns_diagnostics *diagnostics, ns_diagnostic kind, const ns_place *place,
                        const char *format, ...)
{
    if (kind < NS_FAULT_KINDS && ns_diagnostics_faults(diagnostics) == 0)
        diagnostics->first_fault = kind;
    if (diagnostics->counts[kind]++ >= NS_KEPT_PLACES)
        return;
    ns_error line;
    va_list args;
    va_start(args, format);
    vsnprintf(line.message, sizeof line.message, format, args);
    va_end(args);
    if (place->list)
        ns_error_set(&line, "%s[%" PRId64 "]: %s", place->list, place->index, line.message);
    if (place->object)
        ns_error_set(&line, "object %s: %s", place->object, line.message);
    if (place->image)
        ns_error_set(&line, "image %s: %s", place->image, line.message);
    ns_error_set(&line, "%s%s%s", place->file ? place->file : "", place->file ? ": " : "",
                 line.message);
    char *printable = ns_printable(line.message);
    ns_text_list_add(&diagnostics->places[kind], printable);
    free(printable);
}

int64_t ns_diagnostics_faults(const ns_diagnostics *diagnostics)
{
    int64_t faults = 0;
    for (int kind = 0; kind < NS_FAULT_KINDS; kind++)
        faults += diagnostics->counts[kind];
    return faults;
}

ns_status ns_diagnostics_check(const ns_diagnostics *diagnostics, ns_error *err)
{
    int64_t faults = ns_diagnostics_faults(diagnostics);
    if (faults == 0)
        return NS_OK;
    ns_diagnostic kind = diagnostics->first_fault;
    const ns_text_list *places = &diagnostics->places[kind];
    int listed = 1, most = kind == NS_FAULT_IMAGE ? NS_MIN(places->count, LISTED_IMAGES) : 1;
    ns_error_set(err, "%.*s", LISTING_BYTES, places->texts[0]);
    for (; listed < most && strlen(err->message) + strlen(places->texts[listed]) < LISTING_BYTES;
         listed++)
        ns_error_set(err, "%s; %s", err->message, places->texts[listed]);
    if (listed == 1 && faults > 1)
        ns_error_set(err, "%s (the first of %" PRId64 " faults, which nesy check lists)",
                     err->message, faults);
    else if (faults > 1)
        ns_error_set(err, "%s (%d of %" PRId64 " faults)", err->message, listed, faults);
    if (ns_diagnostic_kinds[kind].remedy)
        ns_error_set(err, "%s; %s", err->message, ns_diagnostic_kinds[kind].remedy);
    return NS_BAD_INPUT;
}

void ns_diagnostics_free(ns_diagnostics *diagnostics)
{
    for (int kind = 0; kind < NS_DIAGNOSTIC_KINDS; kind++)
        ns_text_list_free(&diagnostics->places[kind]);
    *diagnostics = (ns_diagnostics){0};
}
