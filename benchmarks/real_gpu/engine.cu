// Holds 4 GiB of GPU memory, and works on it for each request.
#include <cuda_runtime.h>

constexpr size_t FLOATS = size_t(1) << 30;
constexpr size_t STRIDE = 1024;
static float *pool;

__global__ void write_row(float *rows, size_t offset) { rows[offset + threadIdx.x] = 1.0f; }

static const char *problem(cudaError_t status) { return status == cudaSuccess ? nullptr : cudaGetErrorString(status); }

extern "C" int count_gpus() {
    int count = 0;
    return cudaGetDeviceCount(&count) == cudaSuccess ? count : 0;
}

extern "C" const char *load() { return problem(cudaMalloc(&pool, FLOATS * sizeof(float))); }

extern "C" const char *step(int request) {
    write_row<<<1, 32>>>(pool, (request / 5) * STRIDE);
    const char *launch = problem(cudaGetLastError());
    return launch ? launch : problem(cudaDeviceSynchronize());
}

__global__ void halve(float *rows, size_t count) {
    for (size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x; i < count; i += size_t(gridDim.x) * blockDim.x)
        rows[i] *= 0.5f;
}

// Reads and writes this many MiB, as a model reads its weights.
extern "C" const char *sweep(size_t mib) {
    for (size_t left = mib << 18, part; left; left -= part) {
        part = left < FLOATS ? left : FLOATS;
        halve<<<4096, 256>>>(pool, part);
    }
    return problem(cudaDeviceSynchronize());
}
