/* A collective as one rank's rounds of messages, in place.
 *
 * In a reduce-scatter among p ranks the distance between partners halves, rounded up, from p to 1;
 * an all-gather runs the same rounds backwards. Each takes ⌈log₂ p⌉ rounds, and every rank sends
 * p − 1 of the p blocks, whatever p is. A block is summed on one rank, so all get the same bits. */
#ifndef NS_COMM_ROUNDS_H
#define NS_COMM_ROUNDS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NS_MAX_ROUNDS 68

typedef struct {
    size_t offset, bytes;
} ns_byte_range;

/* A run of blocks may wrap around the buffer's end, and is then two ranges. Empty ones are not
 * sent.
 */
typedef struct {
    int to, from;
    ns_byte_range sent[2], received[2];
    bool adds; /* what arrives is added to the ranges, instead of replacing them */
} ns_round;

typedef struct {
    int count;
    ns_round list[NS_MAX_ROUNDS];
} ns_rounds;

typedef struct {
    int rank, size;
    int per_host; /* each host has so many consecutive ranks; 1 if they are placed otherwise */
} ns_placement;

/* The buffer has `count` elements, of which rank r's block is its share (ns_share_begin). */
void ns_plan_reduce_scatter(ns_rounds *, ns_placement, int64_t count, size_t element_bytes);
void ns_plan_all_gather(ns_rounds *, ns_placement, int64_t count, size_t element_bytes);

/* Within hosts first, so that a host's ranks together send under twice the buffer to others. */
void ns_plan_all_reduce(ns_rounds *, ns_placement, int64_t count, size_t element_bytes);

/* Down a binomial tree. A long message is scattered down it, and then all-gathered. */
void ns_plan_broadcast(ns_rounds *, ns_placement, size_t bytes, int root);

#endif
