/* The list of single-source kernels, from which every back end builds its entries. */
#ifndef NS_KERNELS_ALL_H
#define NS_KERNELS_ALL_H

#include "kernels/elementwise.h"
#include "kernels/layout.h"
#include "kernels/logic.h"
#include "kernels/pair.h"
#include "kernels/update.h"

/* X(name, cost): a cell's rough cost in additions, which tells the CPU when threads pay. */
#define NS_KERNELS(X)        \
    X(add, 1)                \
    X(repeat, 1)             \
    X(find_instances, 50)    \
    X(gather_pictures, 8)    \
    X(dropout, 4)            \
    X(relu, 1)               \
    X(relu_dropout, 4)       \
    X(relu_grad, 1)          \
    X(sigmoid, 6)            \
    X(sigmoid_grad, 1)       \
    X(tanh, 6)               \
    X(tanh_grad, 1)          \
    X(log_softmax, 200)      \
    X(log_softmax_grad, 200) \
    X(squared_error, 2)      \
    X(semantic_loss, 4000)   \
    X(assignment_loss, 100)  \
    X(feasible_argmax, 200)  \
    X(advance_chains, 40000) \
    X(pair_pack, 20)         \
    X(pair_finish, 4)        \
    X(layout_epoch, 2000)    \
    X(begin_update, 1)       \
    X(sgd, 2)                \
    X(adam, 6)

#endif
