// One pixel of a model's input: colour conversion, resize, padding and normalisation.

// Y, U and V, or R, G and B. Every pixel format is three of these.
struct Component {
    u64 address;
    u32 row_bytes, pixel_bytes;
    u32 shift_x, shift_y;
};

// How one axis of the input maps to the frame.
struct Axis {
    int begin, end;      // The input pixels that show the picture; the rest is padding.
    float scale;         // Picture pixels per input pixel.
    int size;            // Of the picture.
    int step_x, step_y;  // In the frame, for one step in the picture: this rotates and flips.
};

struct Frame {
    Component components[3];
    Axis across, down;
    int origin_x, origin_y;
    float to_rgb[3][4];
};

enum Interpolation : u32 { OPENCV_BILINEAR, PILLOW_BILINEAR, PILLOW_BICUBIC };

struct Input {
    u32 width, height, channels;
    u32 pixel_step, channel_step;
    Element element;
    Interpolation interpolation;
    int padding;
    float from_rgb[3][3];
    float mean[3], gain[3];
};

struct Rgb {
    int value[3];
};

SHARED int nearest(float positive) { return static_cast<int>(positive + 0.5f); }

SHARED Rgb read_pixel(const Frame& frame, int across, int down) {
    const u32 x = static_cast<u32>(frame.origin_x + across * frame.across.step_x + down * frame.down.step_x);
    const u32 y = static_cast<u32>(frame.origin_y + across * frame.across.step_y + down * frame.down.step_y);
    float sample[3];
    for (int c = 0; c < 3; ++c) {
        const Component& part = frame.components[c];
        sample[c] = load_byte(part.address + ((y >> part.shift_y) * part.row_bytes + (x >> part.shift_x) * part.pixel_bytes));
    }
    Rgb rgb;
    for (int c = 0; c < 3; ++c) {
        const float* row = frame.to_rgb[c];
        rgb.value[c] = nearest(clamp(row[0] * sample[0] + row[1] * sample[1] + row[2] * sample[2] + row[3], 0.0f, 255.0f));
    }
    return rgb;
}

// Where an input pixel's centre lies in the picture, whose first pixel's centre is at one half.
SHARED float centre_of(const Axis& axis, int pixel) { return (static_cast<float>(pixel - axis.begin) + 0.5f) * axis.scale; }

// Bilinear in OpenCV's fixed point: a different rounding of one level moves a small model's scores by several percent.
SHARED Rgb sample_bilinear(const Frame& frame, int x, int y) {
    const int whole = 2048;
    const Taps across = taps_at(centre_of(frame.across, x) - 0.5f, frame.across.size);
    const Taps down = taps_at(centre_of(frame.down, y) - 0.5f, frame.down.size);
    const int right = nearest(across.weight * whole), below = nearest(down.weight * whole);
    if (right == 0 && below == 0) return read_pixel(frame, across.first, down.first);
    // No branch between the reads, so that they are on their way together.
    const Rgb corners[4] = {read_pixel(frame, across.first, down.first), read_pixel(frame, across.second, down.first),
                            read_pixel(frame, across.first, down.second), read_pixel(frame, across.second, down.second)};
    Rgb rgb;
    for (int c = 0; c < 3; ++c) {
        const int upper = (corners[0].value[c] * (whole - right) + corners[1].value[c] * right) >> 4;
        const int lower = (corners[2].value[c] * (whole - right) + corners[3].value[c] * right) >> 4;
        rgb.value[c] = ((upper * (whole - below) >> 16) + (lower * below >> 16) + 2) >> 2;
    }
    return rgb;
}

// The picture's pixels under a filter, which widens when the picture shrinks so that every pixel counts.
struct Filter {
    int first, end;
    float centre, narrowing;
    bool cubic;
};

SHARED Filter filter_at(const Axis& axis, Interpolation interpolation, int pixel) {
    const bool cubic = interpolation == PILLOW_BICUBIC;
    const float centre = centre_of(axis, pixel), width = axis.scale > 1.0f ? axis.scale : 1.0f;
    const float reach = cubic ? 2.0f * width : width, size = static_cast<float>(axis.size);
    return Filter{nearest(clamp(centre - reach, 0.0f, size - 1.0f)), nearest(clamp(centre + reach, 1.0f, size)), centre, 1.0f / width, cubic};
}

SHARED float weight_of(const Filter& filter, int pixel) {
    const float away = fabsf(static_cast<float>(pixel) + 0.5f - filter.centre) * filter.narrowing;
    if (!filter.cubic) return clamp(1.0f - away, 1e-6f, 1.0f);
    // Keys' cubic with a = -0.5.
    return away < 1.0f ? (1.5f * away - 2.5f) * away * away + 1.0f : ((2.5f - 0.5f * away) * away - 4.0f) * away + 2.0f;
}

// A weighted mean along one axis. Pillow takes one axis after the other, and rounds to whole levels in between.
struct Mean {
    float sums[3], total;
};

template <class Read>
SHARED void add_pixels(Mean& mean, const Filter& filter, int first, int end, Read read) {
    for (int at = first; at < end; ++at) {
        const float weight = weight_of(filter, at);
        const Rgb pixel = read(at);
        for (int c = 0; c < 3; ++c) mean.sums[c] += weight * static_cast<float>(pixel.value[c]);
        mean.total += weight;
    }
}

SHARED Rgb levels_of(const Mean& mean) {
    Rgb rgb;
    for (int c = 0; c < 3; ++c) rgb.value[c] = nearest(clamp(mean.sums[c] / mean.total, 0.0f, 255.0f));
    return rgb;
}

SHARED Rgb filter_row(const Frame& frame, const Filter& across, int row) {
    Mean mean = {};
    add_pixels(mean, across, across.first, across.end, [&](int column) { return read_pixel(frame, column, row); });
    return levels_of(mean);
}

SHARED bool shows_picture(const Axis& axis, int pixel) { return pixel >= axis.begin && pixel < axis.end; }

SHARED Rgb padding_of(const Input& input) { return Rgb{{input.padding, input.padding, input.padding}}; }

SHARED void store_pixel(const Input& input, const Rgb& rgb, int x, int y, void* tensor, u32 sample) {
    const u32 pixel = static_cast<u32>(y) * input.width + static_cast<u32>(x);
    const u32 start = sample * input.width * input.height * input.channels + pixel * input.pixel_step;
    for (u32 c = 0; c < input.channels; ++c) {
        const float* row = input.from_rgb[c];
        float mixed = 0.0f;
        for (int part = 0; part < 3; ++part) mixed += row[part] * static_cast<float>(rgb.value[part]);
        const int level = nearest(mixed);
        store(tensor, input.element, start + c * input.channel_step, (static_cast<float>(level) - input.mean[c]) * input.gain[c]);
    }
}

SHARED void store_bilinear(const Input& input, const Frame& frame, int x, int y, void* tensor, u32 sample) {
    const bool shown = shows_picture(frame.across, x) && shows_picture(frame.down, y);
    store_pixel(input, shown ? sample_bilinear(frame, x, y) : padding_of(input), x, y, tensor, sample);
}
