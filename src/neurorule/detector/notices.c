#include "neurorule/detector/notices.h"

#include <inttypes.h>
#include <string.h>

#include "core/log.h"
#include "core/memory.h"
#include "core/printable.h"
#include "core/text.h"
#include "neurorule/detector/class_map.h"

#define LINE_WIDTH 100

/* Takes over the item. */
static void add_item(ns_text_list *list, char *item)
{
    char *printable = ns_printable(item);
    ns_text_list_add(list, printable);
    free(printable);
    free(item);
}

/* "TITLE: a, b", wrapped, since the log cuts long lines; nothing without items. Frees the list. */
static void log_list(const char *title, ns_text_list *list)
{
    char *line = ns_format("%s:", title);
    for (int i = 0; i < list->count; i++) {
        bool wraps = ns_text_width(line) + ns_text_width(list->texts[i]) + 2 > LINE_WIDTH;
        if (wraps)
            ns_log("%s", line);
        char *longer = ns_format("%s %s%s", wraps ? " " : line, list->texts[i],
                                 i + 1 < list->count ? "," : "");
        free(line);
        line = longer;
    }
    if (list->count > 0)
        ns_log("%s", line);
    free(line);
    ns_text_list_free(list);
}

void ns_log_class_map(const int32_t *map, ns_names labels, ns_names classes)
{
    ns_text_list renamed = {0}, unwanted = {0}, unmapped = {0};
    for (int i = 0; i < labels.count; i++) {
        if (map[i] == NS_UNMAPPED)
            add_item(&unmapped, ns_format("%s", labels.names[i]));
        else if (map[i] == NS_UNWANTED)
            add_item(&unwanted, ns_format("%s", labels.names[i]));
        else if (map[i] >= 0 && strcmp(labels.names[i], classes.names[map[i]]) != 0)
            add_item(&renamed, ns_format("%s to %s", labels.names[i], classes.names[map[i]]));
    }
    log_list("detector: renames", &renamed);
    log_list("detector: ignores, by empty aliases", &unwanted);
    char *title = ns_format("detector: no class in the run, and none in detector.aliases, for %s",
                            ns_plural(unmapped.count, "label").text);
    log_list(title, &unmapped);
    free(title);
}

void ns_log_detection_tally(const ns_detection_tally *tally, ns_names labels,
                            const ns_detector_settings *settings)
{
    ns_text_list dropped = {0};
    for (int i = 0; i < labels.count; i++) {
        if (tally->unmapped[i] > 0)
            add_item(&dropped, ns_format("%s (%" PRId64 ")", labels.names[i], tally->unmapped[i]));
    }
    log_list("dropped: detections without a class in the run", &dropped);
    if (tally->surplus > 0)
        ns_log("dropped: detections past data.max_detections = %d: %" PRId64,
               settings->max_detections, tally->surplus);
    if (tally->images_without_pairs > 0)
        ns_log("noted: pictures with fewer than two entities above detector.threshold = %g, and so "
               "without triplets: %" PRId64,
               settings->threshold, tally->images_without_pairs);
}
