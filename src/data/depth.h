/* How much of a task's data is read. */
#ifndef NS_DATA_DEPTH_H
#define NS_DATA_DEPTH_H

typedef enum {
    NS_WHOLE_DATA,
    NS_DATA_OUTLINE /* on one rank, and not to train on: no picture is decoded or drawn */
} ns_data_depth;

#endif
