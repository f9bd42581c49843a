#include "io/tfevents.h"

#include <string.h>

#include "core/memory.h"
#include "core/printable.h"
#include "core/text.h"

/* A record: its length in 8 bytes, their checksum, the message, and its checksum. */
enum { LENGTH_BYTES = 8, CHECKSUM_BYTES = 4 };

/* A field's key is its number and its wire type. The numbers are those of TensorBoard's
 * event.proto, summary.proto and tensor.proto. */
enum { VARINT = 0, FIXED64 = 1, BYTES = 2, FIXED32 = 5 };
#define KEY(number, type) ((number) << 3 | (type))
enum {
    EVENT_WALL_TIME = KEY(1, FIXED64),
    EVENT_STEP = KEY(2, VARINT),
    EVENT_FILE_VERSION = KEY(3, BYTES),
    EVENT_SUMMARY = KEY(5, BYTES),
    EVENT_SESSION_LOG = KEY(7, BYTES),
    EVENT_SOURCE = KEY(10, BYTES),
    SOURCE_WRITER = KEY(1, BYTES),
    SESSION_STATUS = KEY(1, VARINT),
    SUMMARY_VALUE = KEY(1, BYTES),
    VALUE_TAG = KEY(1, BYTES),
    VALUE_SCALAR = KEY(2, FIXED32),
    VALUE_OBSOLETE_HISTOGRAM = KEY(3, BYTES),
    VALUE_IMAGE = KEY(4, BYTES),
    VALUE_TENSOR = KEY(8, BYTES),
    VALUE_METADATA = KEY(9, BYTES),
    IMAGE_HEIGHT = KEY(1, VARINT),
    IMAGE_WIDTH = KEY(2, VARINT),
    IMAGE_FILE = KEY(4, BYTES),
    TENSOR_TYPE = KEY(1, VARINT),
    TENSOR_SHAPE = KEY(2, BYTES),
    TENSOR_STRING = KEY(8, BYTES),
    METADATA_PLUGIN = KEY(1, BYTES),
    PLUGIN_NAME = KEY(1, BYTES),
};
enum { STATUS_START = 1, TYPE_STRING = 7 };

enum { PNG_WIDTH_AT = 16, PNG_HEIGHT_AT = 20, PNG_SIZES_END = 24 };

/* CRC-32C, rotated and offset as TFRecord masks it. */
static uint32_t checksum(const void *bytes, size_t size)
{
    uint32_t crc = UINT32_MAX;
    for (size_t at = 0; at < size; at++) {
        crc ^= ((const uint8_t *)bytes)[at];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1) * 0x82f63b78;
    }
    crc = ~crc;
    return (crc >> 15 | crc << 17) + 0xa282ead8;
}

static void put_varint(FILE *out, uint64_t number)
{
    for (; number > 0x7f; number >>= 7)
        fputc((int)(number & 0x7f) | 0x80, out);
    fputc((int)number, out);
}

static void put_number(FILE *out, int key, uint64_t number)
{
    fputc(key, out);
    put_varint(out, number);
}

static void put_bytes(FILE *out, int key, const void *bytes, size_t size)
{
    put_number(out, key, size);
    fwrite(bytes, 1, size, out);
}

static void put_string(FILE *out, int key, const char *text)
{
    put_bytes(out, key, text, strlen(text));
}

/* Ends the message, and makes it a field of another. */
static void put_message(FILE *out, int key, ns_text_builder *message)
{
    char *bytes = ns_text_end(message);
    put_bytes(out, key, bytes, message->size);
    free(bytes);
}

static FILE *begin_event(ns_text_builder *event, ns_event_stamp stamp)
{
    FILE *fields = ns_text_begin(event);
    fputc(EVENT_WALL_TIME, fields);
    fwrite(&stamp.wall_time, sizeof stamp.wall_time, 1, fields);
    put_number(fields, EVENT_STEP, (uint64_t)stamp.step);
    return fields;
}

static void put_checked(FILE *out, const void *bytes, size_t size)
{
    fwrite(bytes, 1, size, out);
    fwrite(&(uint32_t){checksum(bytes, size)}, CHECKSUM_BYTES, 1, out);
}

static void put_event(FILE *out, ns_text_builder *event)
{
    char *bytes = ns_text_end(event);
    put_checked(out, &(uint64_t){event->size}, LENGTH_BYTES);
    put_checked(out, bytes, event->size);
    free(bytes);
}

static FILE *begin_value(ns_text_builder *value, const char *tag)
{
    char *printable = ns_printable(tag);
    put_string(ns_text_begin(value), VALUE_TAG, printable);
    free(printable);
    return value->stream;
}

static void put_value(FILE *out, ns_event_stamp stamp, ns_text_builder *value)
{
    ns_text_builder event, summary;
    put_message(ns_text_begin(&summary), SUMMARY_VALUE, value);
    put_message(begin_event(&event, stamp), EVENT_SUMMARY, &summary);
    put_event(out, &event);
}

void ns_tfevents_put_version(FILE *out, double wall_time)
{
    ns_text_builder event, source;
    FILE *fields = begin_event(&event, (ns_event_stamp){wall_time, 0});
    put_string(fields, EVENT_FILE_VERSION, "brain.Event:2");
    put_string(ns_text_begin(&source), SOURCE_WRITER, "nesy");
    put_message(fields, EVENT_SOURCE, &source);
    put_event(out, &event);
}

void ns_tfevents_put_scalar(FILE *out, ns_event_stamp stamp, const char *tag, float value)
{
    ns_text_builder message;
    FILE *fields = begin_value(&message, tag);
    fputc(VALUE_SCALAR, fields);
    fwrite(&value, sizeof value, 1, fields);
    put_value(out, stamp, &message);
}

/* Markdown leaves indented lines alone. */
static void put_indented(FILE *out, const char *text)
{
    for (const char *at = text; *at; at++) {
        if (at == text || at[-1] == '\n' || at[-1] == '\r')
            fputs("    ", out);
        fputc(*at, out);
    }
}

void ns_tfevents_put_text(FILE *out, ns_event_stamp stamp, const char *tag, const char *text)
{
    ns_text_builder value, tensor, string, metadata, plugin;
    FILE *fields = begin_value(&value, tag);
    put_number(ns_text_begin(&tensor), TENSOR_TYPE, TYPE_STRING);
    put_string(tensor.stream, TENSOR_SHAPE, "");
    put_indented(ns_text_begin(&string), text);
    put_message(tensor.stream, TENSOR_STRING, &string);
    put_message(fields, VALUE_TENSOR, &tensor);
    put_string(ns_text_begin(&plugin), PLUGIN_NAME, "text");
    put_message(ns_text_begin(&metadata), METADATA_PLUGIN, &plugin);
    put_message(fields, VALUE_METADATA, &metadata);
    put_value(out, stamp, &value);
}

static uint32_t big_endian(const uint8_t *at)
{
    return (uint32_t)at[0] << 24 | (uint32_t)at[1] << 16 | (uint32_t)at[2] << 8 | at[3];
}

void ns_tfevents_put_png(FILE *out, ns_event_stamp stamp, const char *tag, const uint8_t *png,
                         size_t size)
{
    if (size < PNG_SIZES_END)
        return;
    ns_text_builder value, image;
    put_number(ns_text_begin(&image), IMAGE_HEIGHT, big_endian(png + PNG_HEIGHT_AT));
    put_number(image.stream, IMAGE_WIDTH, big_endian(png + PNG_WIDTH_AT));
    put_bytes(image.stream, IMAGE_FILE, png, size);
    put_message(begin_value(&value, tag), VALUE_IMAGE, &image);
    put_value(out, stamp, &value);
}

/* Twice, since the reader behind --load_fast=false takes the first start for no restart. */
void ns_tfevents_put_restart(FILE *out, ns_event_stamp stamp)
{
    for (int time = 0; time < 2; time++) {
        ns_text_builder event, session;
        put_number(ns_text_begin(&session), SESSION_STATUS, STATUS_START);
        put_message(begin_event(&event, stamp), EVENT_SESSION_LOG, &session);
        put_event(out, &event);
    }
}

/* The server drops a tag's points from a new one's step on, and shows none of an obsolete kind. */
void ns_tfevents_put_erasure(FILE *out, double wall_time, const char *tag)
{
    ns_text_builder value;
    put_string(begin_value(&value, tag), VALUE_OBSOLETE_HISTOGRAM, "");
    put_value(out, (ns_event_stamp){wall_time, 0}, &value);
}

typedef struct {
    const uint8_t *at; /* NULL for a field that is absent */
    size_t size;
} span;

/* Takes the first bytes off the rest. Too few give an absent span, and leave nothing. */
static span take(span *rest, uint64_t size)
{
    span taken = size <= rest->size ? (span){rest->at, size} : (span){0};
    *rest = taken.at ? (span){rest->at + size, rest->size - size} : (span){0};
    return taken;
}

static uint64_t take_varint(span *rest)
{
    uint64_t number = 0;
    for (int shift = 0; shift < 64 && rest->size > 0; shift += 7) {
        uint8_t byte = *take(rest, 1).at;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return number;
}

static span take_field(span *rest, uint64_t type)
{
    if (type != VARINT)
        return take(rest, type == BYTES ? take_varint(rest) : type == FIXED32 ? 4 : 8);
    span after = *rest;
    take_varint(&after);
    return take(rest, rest->size - after.size);
}

static span find_field(span message, uint64_t key)
{
    while (message.size > 0) {
        uint64_t found = take_varint(&message);
        span field = take_field(&message, found & 7);
        if (found == key)
            return field;
    }
    return (span){0};
}

static void visit_event(span event, ns_event_visitor *visit, void *owner)
{
    span value = find_field(find_field(event, EVENT_SUMMARY), SUMMARY_VALUE);
    span time = find_field(event, EVENT_WALL_TIME), step = find_field(event, EVENT_STEP);
    span tag = find_field(value, VALUE_TAG), number = find_field(value, VALUE_SCALAR);
    if (!time.at || !tag.at)
        return;
    ns_event_stamp stamp = {.step = (int64_t)take_varint(&step)};
    memcpy(&stamp.wall_time, time.at, sizeof stamp.wall_time);
    float scalar;
    if (number.at)
        memcpy(&scalar, number.at, sizeof scalar);
    char *text = ns_format("%.*s", (int)tag.size, (const char *)tag.at);
    visit(owner, stamp, text, number.at ? &scalar : NULL);
    free(text);
}

static span take_checked(span *rest, uint64_t size)
{
    span bytes = take(rest, size), sum = take(rest, CHECKSUM_BYTES);
    bool sound = bytes.at && sum.at &&
                 memcmp(sum.at, &(uint32_t){checksum(bytes.at, bytes.size)}, CHECKSUM_BYTES) == 0;
    return sound ? bytes : (span){0};
}

bool ns_tfevents_read(const void *bytes, size_t size, ns_event_visitor *visit, void *owner)
{
    for (span rest = {bytes, size}; rest.size > 0;) {
        span head = take_checked(&rest, LENGTH_BYTES);
        if (!head.at)
            return false;
        uint64_t length;
        memcpy(&length, head.at, sizeof length);
        span event = take_checked(&rest, length);
        if (!event.at)
            return false;
        visit_event(event, visit, owner);
    }
    return true;
}
