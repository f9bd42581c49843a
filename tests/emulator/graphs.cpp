/* Stream capture and graphs. A capture may hold kernels, libraries' calls, and copies and fills
 * within the device. */
#include "emulator.h"

#include <memory>
#include <vector>

using namespace emulator;

using Nodes = std::vector<std::function<void()>>;

struct CUgraph_st {
    Nodes nodes;
};

struct CUgraphExec_st {
    std::shared_ptr<const Nodes> nodes; /* a queued launch outlives its graph */
};

static thread_local cudaStream_t captured;
static thread_local cudaGraph_t builder;

bool emulator::is_capturing()
{
    return builder;
}

void emulator::forbid_capture(const char *what)
{
    if (builder)
        finding("%s during a stream capture", what);
}

bool emulator::capture(cudaStream_t stream, std::function<void()> &work)
{
    if (!builder || stream != captured)
        return false;
    builder->nodes.push_back(std::move(work));
    return true;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode)
{
    forbid_capture(__func__);
    if (!stream || mode != cudaStreamCaptureModeThreadLocal)
        finding("%s: only a thread's own capture of its own stream is modelled", __func__);
    captured = stream;
    builder = new CUgraph_st;
    return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *out)
{
    if (!builder || stream != captured)
        finding("%s: the stream is not being captured", __func__);
    *out = builder;
    builder = nullptr;
    return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *out, cudaGraph_t graph,
                                          unsigned long long flags)
{
    if (flags)
        finding("%s: flags are not modelled", __func__);
    *out = new CUgraphExec_st{std::make_shared<const Nodes>(graph->nodes)};
    return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph)
{
    delete graph;
    return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph)
{
    delete graph;
    return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream)
{
    Lock lock(big_lock);
    enqueue(stream, "a graph", [nodes = graph->nodes] {
        for (const auto &node : *nodes)
            node();
    });
    return cudaSuccess;
}
