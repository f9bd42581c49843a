/* Which devices there are, and the runtime's error codes. */
#include "emulator.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <unistd.h>
#include <utility>
#include <vector>

using namespace emulator;

static int current;
static cudaError_t last_error;

static int physical_count()
{
    return setting("EMULATOR_GPUS", 4);
}

static int architecture()
{
    return setting("EMULATOR_ARCH", 90);
}

/* As in CUDA, the list ends at its first invalid entry. EMULATOR_FENCED GPUs are behind a cgroup,
 * and the numbers start after them. */
static std::vector<int> visible_devices()
{
    std::vector<int> visible;
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    for (int device = 0; !list && device < physical_count(); device++)
        visible.push_back(device);
    while (list) {
        char *end;
        long device = strtol(list, &end, 10) + setting("EMULATOR_FENCED", 0);
        if (end == list || device < 0 || device >= physical_count() ||
            std::count(visible.begin(), visible.end(), device))
            break;
        visible.push_back(device);
        list = *end == ',' ? end + 1 : nullptr;
    }
    return visible;
}

static cudaError_t check_ordinal(int device)
{
    int count = visible_devices().size();
    if (physical_count() == 0)
        return remember(cudaErrorInsufficientDriver);
    if (count == 0)
        return remember(cudaErrorNoDevice);
    return device >= 0 && device < count ? cudaSuccess : remember(cudaErrorInvalidDevice);
}

int emulator::current_device()
{
    return current;
}

cudaError_t emulator::remember(cudaError_t error)
{
    return last_error = error;
}

cudaError_t cudaGetDeviceCount(int *count)
{
    if (physical_count() > 0)
        *count = visible_devices().size();
    return check_ordinal(0);
}

cudaError_t cudaSetDevice(int device)
{
    Lock lock(big_lock);
    if (cudaError_t error = check_ordinal(device))
        return error;
    current = device;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int device)
{
    if (cudaError_t error = check_ordinal(device))
        return error;
    *properties = {};
    snprintf(properties->name, sizeof properties->name, "emulated GPU %d",
             visible_devices()[device]);
    properties->major = architecture() / 10;
    properties->minor = architecture() % 10;
    properties->multiProcessorCount = 4;
    properties->warpSize = 32;
    properties->maxThreadsPerBlock = 1024;
    properties->totalGlobalMem = size_t(setting("EMULATOR_MEMORY_MB", 4096)) << 20;
    properties->pciBusID = visible_devices()[device] + 1;

    /* Bus ids repeat from host to host; UUIDs do not. */
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    properties->uuid.bytes[0] = properties->pciBusID;
    for (int i = 0; host[i]; i++) {
        char &byte = properties->uuid.bytes[1 + i % 15];
        byte = byte * 31 + host[i];
    }
    return cudaSuccess;
}

/* As if built with CUDA 13, which has nothing older. */
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *attributes, const void *)
{
    *attributes = {};
    return architecture() >= 75 ? cudaSuccess : remember(cudaErrorNoKernelImageForDevice);
}

cudaError_t cudaDeviceGetPCIBusId(char *id, int length, int device)
{
    if (cudaError_t error = check_ordinal(device))
        return error;
    snprintf(id, length, "0000:%02X:00.0", visible_devices()[device] + 1);
    return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int *version)
{
    *version = physical_count() > 0 ? CUDART_VERSION : 0;
    return cudaSuccess;
}

cudaError_t cudaRuntimeGetVersion(int *version)
{
    *version = CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaGetLastError()
{
    return std::exchange(last_error, cudaSuccess);
}

const char *cudaGetErrorString(cudaError_t error)
{
    switch (error) {
    case cudaSuccess:
        return "no error";
    case cudaErrorMemoryAllocation:
        return "out of memory";
    case cudaErrorInsufficientDriver:
        return "CUDA driver version is insufficient for CUDA runtime version";
    case cudaErrorNoDevice:
        return "no CUDA-capable device is detected";
    case cudaErrorInvalidDevice:
        return "invalid device ordinal";
    case cudaErrorNotReady:
        return "device not ready";
    default:
        return "unrecognized error code";
    }
}
