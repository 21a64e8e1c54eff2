// The CPU's loops over the kernel's arithmetic for preprocessing.

#include <math.h>

#include "portable.h"

#include "preprocess.h"

// MAX_FRAME_SIDE in src/limits.rs.
const u32 MOST_ROWS = 8192;

// Pixels above one another share their rows, so a column filters each row once.
static void filter_column(const Input& input, const Frame& frame, int x, void* tensor, u32 sample) {
    Rgb rows[MOST_ROWS];
    const auto filtered = [&](int row) -> Rgb& { return rows[static_cast<u32>(row) % MOST_ROWS]; };
    const Filter across = filter_at(frame.across, input.interpolation, x);
    int done = 0;
    for (int y = 0; y < static_cast<int>(input.height); ++y) {
        if (!shows_picture(frame.across, x) || !shows_picture(frame.down, y)) {
            store_pixel(input, padding_of(input), x, y, tensor, sample);
            continue;
        }
        const Filter down = filter_at(frame.down, input.interpolation, y);
        for (done = done > down.first ? done : down.first; done < down.end; ++done) filtered(done) = filter_row(frame, across, done);
        Mean mean = {};
        add_pixels(mean, down, down.first, down.end, filtered);
        store_pixel(input, levels_of(mean), x, y, tensor, sample);
    }
}

extern "C" __attribute__((flatten)) void jetlens_preprocess(const Input* shared_input, const Frame* shared_frame, void* tensor, u32 sample) {
    // Copies, so that the compiler knows that writing the tensor leaves them alone.
    const Input input = *shared_input;
    const Frame frame = *shared_frame;
    const int width = static_cast<int>(input.width), height = static_cast<int>(input.height);
    if (input.interpolation != OPENCV_BILINEAR) {
        for (int x = 0; x < width; ++x) filter_column(input, frame, x, tensor, sample);
        return;
    }
    for (int y = 0; y < height; ++y) {
        for (int x = 0; x < width; ++x) store_bilinear(input, frame, x, y, tensor, sample);
    }
}
