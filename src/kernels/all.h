/* The list of single-source kernels, from which every back end builds its entries. */
#ifndef NS_KERNELS_ALL_H
#define NS_KERNELS_ALL_H

#include "kernels/augment.h"
#include "kernels/bodies.h"
#include "kernels/elementwise.h"
#include "kernels/encoders.h"
#include "kernels/layout.h"
#include "kernels/logic.h"
#include "kernels/pair.h"
#include "kernels/rules.h"
#include "kernels/scenes.h"
#include "kernels/update.h"

/* X(name, cost): a cell's rough cost in additions, which tells the CPU when threads pay. */
#define NS_KERNELS(X)         \
    X(add, 1)                 \
    X(add_row, 1)             \
    X(repeat, 1)              \
    X(find_instances, 50)     \
    X(gather_pictures, 8)     \
    X(draw_warps, 100)        \
    X(warp_pictures, 40)      \
    NS_ENCODER_KERNELS(X)     \
    X(copy_columns, 1)        \
    X(pick_rows, 1)           \
    X(marked_loss, 2)         \
    X(dropout, 4)             \
    X(relu, 1)                \
    X(relu_dropout, 4)        \
    X(relu_grad, 1)           \
    X(sigmoid, 6)             \
    X(sigmoid_grad, 1)        \
    X(tanh, 6)                \
    X(tanh_grad, 1)           \
    X(log_softmax, 200)       \
    X(log_softmax_grad, 200)  \
    X(squared_error, 2)       \
    X(semantic_loss, 4000)    \
    X(assignment_loss, 100)   \
    X(feasible_argmax, 200)   \
    X(advance_chains, 40000)  \
    X(pair_pack, 20)          \
    X(pair_finish, 4)         \
    X(layout_epoch, 2000)     \
    X(unit_rows, 200)         \
    X(unit_rows_grad, 200)    \
    X(class_table, 6)         \
    X(class_loss, 2)          \
    X(join_pairs, 4)          \
    X(join_pairs_grad, 30)    \
    X(pair_strength, 100)     \
    X(prune_pairs, 500)       \
    X(predicate_truth, 8)     \
    X(relation_loss, 16)      \
    X(choice_loss, 200)       \
    X(fuse, 2)                \
    X(fuse_grad, 4)           \
    X(atom_table, 4)          \
    X(atom_table_grad, 2)     \
    X(soft_choice, 600)       \
    X(soft_choice_grad, 300)  \
    X(pick_columns, 2)        \
    X(first_hop, 2)           \
    X(hop, 300)               \
    X(hop_grad, 600)          \
    X(body_grad, 1)           \
    X(first_hop_grad, 6)      \
    X(guard_grad, 30)         \
    X(sum_rules, 20)          \
    X(sum_rules_grad, 4)      \
    X(sparsity, 2)            \
    X(predicate_shares, 8)    \
    X(semantic_penalty, 1000) \
    X(begin_update, 1)        \
    X(sgd, 2)                 \
    X(adam, 6)

#endif
