/* TensorBoard's event files: Event messages of Protocol Buffers in TFRecord frames. Each put writes
 * one record, and leaves a failure in the stream's error flag. Tags are made printable. */
#ifndef NS_IO_TFEVENTS_H
#define NS_IO_TFEVENTS_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* In the first record: the format's version, and nesy as the file's writer. */
#define NS_TFEVENTS_MARK "brain.Event:2\x52\x06\x0a\x04nesy"

typedef struct {
    double wall_time; /* seconds since 1970 */
    int64_t step;
} ns_event_stamp;

/* A file's first record. */
void ns_tfevents_put_version(FILE *out, double wall_time);

void ns_tfevents_put_scalar(FILE *out, ns_event_stamp stamp, const char *tag, float value);

/* UTF-8, shown as it is and not as Markdown. */
void ns_tfevents_put_text(FILE *out, ns_event_stamp stamp, const char *tag, const char *text);

/* Writes nothing if the bytes are too few for a PNG file. */
void ns_tfevents_put_png(FILE *out, ns_event_stamp stamp, const char *tag, const uint8_t *png,
                         size_t size);

/* Makes TensorBoard's Python readers forget all points from that step on. Its data server ignores
 * this. */
void ns_tfevents_put_restart(FILE *out, ns_event_stamp stamp);

/* Makes the data server forget a tag's points. If it is the first that the server sees of the tag,
 * later points stay hidden too. The Python readers ignore this. */
void ns_tfevents_put_erasure(FILE *out, double wall_time, const char *tag);

/* `scalar` is NULL for a value of another kind. */
typedef void ns_event_visitor(void *owner, ns_event_stamp stamp, const char *tag,
                              const float *scalar);

/* Visits the values before the first record that is cut off or damaged, and returns whether there
 * is no such record. */
bool ns_tfevents_read(const void *bytes, size_t size, ns_event_visitor *visit, void *owner);

#endif
