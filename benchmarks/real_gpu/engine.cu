// Holds 4 GiB of GPU memory, and writes to it once per request.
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
