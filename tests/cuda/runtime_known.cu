/* Does known things through the CUDA runtime, and prints them as JSON. The tests build it with nvcc. */
#include <cstdio>
#include <cstdlib>

#define CHECK(call) check(call, #call)

static const size_t BYTES = 4 << 20, LOST_BYTES = 1000003;

static void check(cudaError_t error, const char *call)
{
    if (error) {
        fprintf(stderr, "%s: %s\n", call, cudaGetErrorString(error));
        exit(1);
    }
}

extern "C" __global__ void add_one(int *values)
{
    values[blockIdx.x * blockDim.x + threadIdx.x]++;
}

extern "C" void lose_blocks()
{
    void *block;
    for (int i = 0; i < 3; i++)
        CHECK(cudaMalloc(&block, LOST_BYTES)); /* at lost */
}

extern "C" int compute()
{
    void *host, *first, *second;
    CHECK(cudaMallocHost(&host, BYTES));
    CHECK(cudaMalloc(&first, BYTES));
    CHECK(cudaMallocAsync(&second, BYTES, 0));
    *(int *)host = 0;
    for (int round = 0; round < 5; round++) {
        CHECK(cudaMemcpy(first, host, BYTES, cudaMemcpyHostToDevice));
        add_one<<<16, 256>>>((int *)first);
        add_one<<<16, 256>>>((int *)first);
        CHECK(cudaMemcpyAsync(second, first, BYTES, cudaMemcpyDeviceToDevice, 0));
        CHECK(cudaMemcpyAsync(host, second, BYTES / 2, cudaMemcpyDefault, 0));
        CHECK(cudaStreamSynchronize(0));
    }
    int result = *(int *)host;
    CHECK(cudaFreeAsync(second, 0));
    CHECK(cudaFree(first));
    CHECK(cudaFreeHost(host));
    return result;
}

/* With an argument it resets the device at the end, as compute-sanitizer's leak check wants. */
int main(int argc, char **argv)
{
    lose_blocks();
    printf("{\"result\": %d, \"launches\": {\"add_one\": 10},\n"
           "\"transfers\": {\"h2d\": [5, %zu], \"d2d\": [5, %zu], \"d2h\": [5, %zu]},\n\"sites\": {\n"
           "\"lose_blocks\": {\"allocations\": 3, \"allocated_bytes\": %zu, \"live_bytes\": %zu},\n"
           "\"compute\": {\"allocations\": 3, \"allocated_bytes\": %zu, \"live_bytes\": 0}}}\n",
           compute(), 5 * BYTES, 5 * BYTES, 5 * BYTES / 2, 3 * LOST_BYTES, 3 * LOST_BYTES, 3 * BYTES);
    CHECK(argc > 1 ? cudaDeviceReset() : cudaDeviceSynchronize());
    return 0;
}
