// The GPU's loops over the shared arithmetic. INPUT, HEAD and PROTOTYPES are constants that src/vision/kernels.rs
// writes for the model, so every branch on them is gone after compilation.

// Descriptors lie in host memory: one read per block, not one per thread.
template <class T>
__device__ void copy_to_shared(T& target, const T& source) {
    for (u32 i = threadIdx.x; i < sizeof(T) / 4; i += blockDim.x) {
        reinterpret_cast<u32*>(&target)[i] = reinterpret_cast<const u32*>(&source)[i];
    }
    __syncthreads();
}

// A block of `preprocess` has a thread for each pixel of a tile.
enum : int { TILE = 16 };

// Pixels above one another share their rows, so a tile filters each row once, a thread to a row and column.
__device__ void filter_tile(const Frame& frame, int left, int top, void* tensor) {
    __shared__ Rgb rows[TILE][TILE];
    const int column = threadIdx.x % TILE, row = threadIdx.x / TILE, x = left + column, y = top + row;
    const auto down_at = [&](int pixel) { return filter_at(frame.down, INPUT.interpolation, pixel); };
    const Filter across = filter_at(frame.across, INPUT.interpolation, x), down = down_at(y);
    const bool column_shown = shows_picture(frame.across, x), shown = column_shown && shows_picture(frame.down, y);
    Mean mean = {};
    for (int first = down_at(top).first, end = down_at(top + TILE - 1).end; first < end; first += TILE) {
        if (column_shown && first + row < end) rows[row][column] = filter_row(frame, across, first + row);
        __syncthreads();
        const auto filtered = [&](int at) { return rows[at - first][column]; };
        if (shown) add_pixels(mean, down, max(first, down.first), min(first + TILE, down.end), filtered);
        __syncthreads();
    }
    if (x < INPUT.width && y < INPUT.height) store_pixel(INPUT, shown ? levels_of(mean) : padding_of(INPUT), x, y, tensor, blockIdx.z);
}

extern "C" __global__ void preprocess(const Frame* frames, void* tensor) {
    __shared__ Frame frame;
    copy_to_shared(frame, frames[blockIdx.z]);
    if (INPUT.interpolation != OPENCV_BILINEAR) {
        const u32 columns = (INPUT.width + TILE - 1) / TILE, tiles = columns * ((INPUT.height + TILE - 1) / TILE);
        for (u32 i = blockIdx.x; i < tiles; i += gridDim.x) filter_tile(frame, i % columns * TILE, i / columns * TILE, tensor);
        return;
    }
    // Neighbouring threads read along the frame's rows, also when the camera is on its side.
    const bool sideways = frame.across.step_x == 0;
    for (u32 i = blockIdx.x * blockDim.x + threadIdx.x; i < INPUT.width * INPUT.height; i += gridDim.x * blockDim.x) {
        const u32 x = sideways ? i / INPUT.height : i % INPUT.width, y = sideways ? i % INPUT.height : i / INPUT.width;
        store_bilinear(INPUT, frame, x, y, tensor, blockIdx.z);
    }
}

struct Tally {
    u32 passed, blocks_done;
};

// The least of the `wanted` largest keys, found a byte at a time by the whole block.
__device__ u64 least_of_best(const volatile u64* keys, u32 count, u32 wanted) {
    __shared__ u32 histogram[256], chosen, still_wanted;
    u64 prefix = 0;
    for (int shift = 56; shift >= 0; shift -= 8) {
        for (u32 i = threadIdx.x; i < 256; i += blockDim.x) histogram[i] = 0;
        __syncthreads();
        for (u32 i = threadIdx.x; i < count; i += blockDim.x) {
            const u64 high = keys[i] >> shift;
            if (high >> 8 == prefix) atomicAdd(&histogram[high & 255], 1u);
        }
        __syncthreads();
        if (threadIdx.x == 0) {
            u32 byte = 255, left = wanted;
            while (histogram[byte] < left) left -= histogram[byte--];
            chosen = byte, still_wanted = left;
        }
        __syncthreads();
        prefix = prefix << 8 | chosen, wanted = still_wanted;
    }
    return prefix;
}

// Every block scores its anchors. The last to finish writes the sample's best candidates to the host, and then their
// count, which tells the host that they are there.
extern "C" __global__ void __launch_bounds__(128, 1) decode(const Tensors* __restrict__ tensors, const float* __restrict__ thresholds, Tally* tallies, u64* all_keys, u32* all_results) {
    const u32 sample = blockIdx.z, words = CANDIDATE_WORDS + HEAD.extras;
    const u32 most_keys = HEAD.anchors * (HEAD.every_class ? HEAD.classes : 1);
    const Outputs outputs = {HEAD, *tensors, sample};
    Tally& tally = tallies[sample];
    // Volatile, to read past this multiprocessor's cache what other blocks wrote.
    volatile u64* keys = all_keys + static_cast<u64>(sample) * (most_keys + HEAD.capacity);

    const u32 anchor = blockIdx.x * blockDim.x + threadIdx.x;
    if (anchor < HEAD.anchors) score_anchor(outputs, thresholds, anchor, [&](u64 key) { keys[atomicAdd(&tally.passed, 1u)] = key; });

    __shared__ u32 is_last, passed, selected;
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) {
        is_last = atomicInc(&tally.blocks_done, gridDim.x - 1) == gridDim.x - 1;
        if (is_last) passed = atomicExch(&tally.passed, 0u), selected = 0;
    }
    __syncthreads();
    if (!is_last) return;

    if (passed > HEAD.capacity) {
        const u64 least = least_of_best(keys, passed, HEAD.capacity);
        for (u32 i = threadIdx.x; i < passed; i += blockDim.x) {
            const u64 key = keys[i];
            if (key >= least) keys[most_keys + atomicAdd(&selected, 1u)] = key;
        }
        __syncthreads();
        keys += most_keys;
    }
    u32* results = all_results + sample * (1 + HEAD.capacity * words);
    for (u32 i = threadIdx.x; i < min(passed, HEAD.capacity) * words; i += blockDim.x) {
        results[1 + i] = candidate_word(outputs, keys[i / words], i % words);
    }
    __threadfence_system();
    __syncthreads();
    if (threadIdx.x == 0) *static_cast<volatile u32*>(results) = passed;
}

extern "C" __global__ void masks(const Tensors* __restrict__ tensors, const MaskJob* jobs, float* logits) {
    __shared__ MaskJob job;
    copy_to_shared(job, jobs[blockIdx.z]);
    for (u32 node = blockIdx.x * blockDim.x + threadIdx.x; node < job.columns * job.rows; node += gridDim.x * blockDim.x) {
        logits[job.offset + node] = mask_logit(HEAD, *tensors, PROTOTYPES, job, node);
    }
}
