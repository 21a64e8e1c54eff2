// One anchor of a model's output: its score and, if that passes, its box. A family is a `Head`, which says where the
// numbers lie and which of these rules apply to them.

enum : u32 { MAX_TENSORS = 13, MAX_LEVELS = 4, ABSENT = 0xffffffffu, CANDIDATE_WORDS = 6 };

enum Scores : u32 {
    PROBABILITIES,
    SIGMOID,
    SOFTMAX,
    SOFTMAX_UNLESS_APPLIED,  // For engines whose graph is unknown.
    ONE_PER_ROW,             // The model has chosen a class for each row.
};

enum Boxes : u32 {
    NO_BOX,
    CENTRE_SIZE,
    CORNERS,
    CORNERS_Y_FIRST,
    GRID_OFFSET_LOG_SIZE,
    GRID_DISTANCES,  // From the cell's centre to each side, as a distribution over `bins` if there are several.
};

// What a cut head did to the values that follow the scores.
enum ExtraRule : u32 {
    AS_GIVEN,
    POINTS,          // In cells from the cell's centre, with a logit if a point has three values.
    DOUBLED_POINTS,  // The same in pairs of cells, from its corner.
    ANGLE,           // The box's distances lie along axes that it turns.
    SIGMOID_ANGLE,   // The same, as a logit for the half turn from -45 degrees.
};

// Where one of an anchor's values, or a run of them, lies.
struct Field {
    u32 tensor, offset, anchor_step, channel_step;
};

struct Level {
    u32 first_anchor, columns;
    float stride;
    Field boxes, scores, objectness, classes, extras;
};

struct Head {
    u32 anchors, levels;
    u32 classes, first_class, score_channels;
    u32 every_class;  // Whether an anchor gives each class that passes, or only its best.
    Scores scores;
    Boxes boxes;
    u32 bins, extras, capacity;
    ExtraRule extra_rule;
    u32 point_values;
    float box_scale[2];
    Field valid_rows;
    Element element[MAX_TENSORS];
    u32 sample_elements[MAX_TENSORS];
    Level level[MAX_LEVELS];
};

struct Tensors {
    const void* address[MAX_TENSORS];
};

// One sample's outputs.
struct Outputs {
    const Head& head;
    const Tensors& tensors;
    u32 sample;
};

SHARED float read(const Outputs& outputs, const Field& field, u32 anchor, u32 channel) {
    const Head& head = outputs.head;
    const u32 index = field.offset + anchor * field.anchor_step + channel * field.channel_step;
    return load(outputs.tensors.address[field.tensor], head.element[field.tensor],
                outputs.sample * head.sample_elements[field.tensor] + index);
}

// Calls `use(level, anchor within it)`. It is written out so that each level's layout is a constant to NVRTC, which
// can then issue an anchor's loads together.
template <class Use>
SHARED void on_level(const Head& head, u32 anchor, Use use) {
    static_assert(MAX_LEVELS == 4, "each level needs a line");
    const Level* level = head.level;
    if (head.levels < 2 || anchor < level[1].first_anchor) use(level[0], anchor);
    else if (head.levels < 3 || anchor < level[2].first_anchor) use(level[1], anchor - level[1].first_anchor);
    else if (head.levels < 4 || anchor < level[3].first_anchor) use(level[2], anchor - level[2].first_anchor);
    else use(level[3], anchor - level[3].first_anchor);
}

// Keys are unique, and order candidates by score and then by position, so the best are the same on every run.
SHARED u64 make_key(const Head& head, float score, u32 anchor, u32 class_id) {
    u32 bits;
    memcpy(&bits, &score, sizeof bits);
    return static_cast<u64>(bits) << 32 | ~(anchor * head.classes + class_id);
}

SHARED float sigmoid(float logit) { return 1.0f / (1.0f + expf(-logit)); }

SHARED bool is_distribution(const Outputs& outputs, const Level& level, u32 anchor) {
    float sum = 0.0f;
    for (u32 c = 0; c < outputs.head.score_channels; ++c) {
        const float value = read(outputs, level.scores, anchor, c);
        if (value < 0.0f) return false;
        sum += value;
    }
    return sum > 0.98f && sum < 1.02f;
}

// What a softmax over `count` values subtracts from each before taking its exponential.
SHARED float log_sum_exp(const Outputs& outputs, const Field& field, u32 anchor, u32 first, u32 count) {
    float largest = read(outputs, field, anchor, first), sum = 0.0f;
    UNROLL
    for (u32 c = 1; c < count; ++c) largest = fmaxf(largest, read(outputs, field, anchor, first + c));
    UNROLL
    for (u32 c = 0; c < count; ++c) sum += expf(read(outputs, field, anchor, first + c) - largest);
    return largest + logf(sum);
}

// Calls `keep(key)` for each class of an anchor that passes. `thresholds` has one per class, and then their least.
template <class Keep>
SHARED void score_anchor(const Outputs& outputs, const float* thresholds, u32 anchor, Keep keep) {
    const Head& head = outputs.head;
    const float least = thresholds[head.classes];
    on_level(head, anchor, [&](const Level& level, u32 at) INLINE {
        const auto offer = [&](float score, u32 class_id) {
            if (score > thresholds[class_id]) keep(make_key(head, score, anchor, class_id));
        };
        if (head.scores == ONE_PER_ROW) {
            if (head.valid_rows.tensor != ABSENT && static_cast<float>(at) >= read(outputs, head.valid_rows, 0, 0)) return;
            const float class_id = clamp(read(outputs, level.classes, at, 0), 0.0f, static_cast<float>(head.classes - 1));
            offer(read(outputs, level.scores, at, 0), static_cast<u32>(class_id));
            return;
        }
        const float objectness = level.objectness.tensor == ABSENT ? 1.0f : read(outputs, level.objectness, at, 0);
        if (!(objectness > least)) return;

        u32 best = head.first_class;
        float best_value = read(outputs, level.scores, at, best), runner_up = -3e38f;
        UNROLL
        for (u32 c = head.first_class + 1; c < head.classes; ++c) {
            const float value = read(outputs, level.scores, at, c);
            const float lesser = value > best_value ? best_value : value;
            if (lesser > runner_up) runner_up = lesser;
            if (value > best_value) best = c, best_value = value;
        }
        const bool softmax = head.scores == SOFTMAX || (head.scores == SOFTMAX_UNLESS_APPLIED && !is_distribution(outputs, level, at));
        const float shift = softmax ? log_sum_exp(outputs, level.scores, at, 0, head.score_channels) : 0.0f;
        const auto score_of = [&](float value) {
            return objectness * (softmax ? expf(value - shift) : head.scores == SIGMOID ? sigmoid(value) : value);
        };
        // A walk through the classes holds up the whole kernel, and an anchor seldom has two that pass.
        if (head.every_class && score_of(runner_up) > least) {
            UNROLL
            for (u32 c = head.first_class; c < head.classes; ++c) offer(score_of(read(outputs, level.scores, at, c)), c);
        } else {
            offer(score_of(best_value), best);
        }
    });
}

SHARED float distance_to_side(const Outputs& outputs, const Level& level, u32 anchor, u32 side) {
    const u32 bins = outputs.head.bins;
    if (bins == 1) return read(outputs, level.boxes, anchor, side);
    const float shift = log_sum_exp(outputs, level.boxes, anchor, side * bins, bins);
    float mean = 0.0f;
    UNROLL
    for (u32 b = 1; b < bins; ++b) mean += static_cast<float>(b) * expf(read(outputs, level.boxes, anchor, side * bins + b) - shift);
    return mean;
}

SHARED float cell_of(const Level& level, u32 anchor, u32 axis) {
    return static_cast<float>(axis ? anchor / level.columns : anchor % level.columns);
}

// One of an anchor's extras, as the whole model gives it.
SHARED float extra_value(const Outputs& outputs, const Level& level, u32 anchor, u32 index) {
    const Head& head = outputs.head;
    const float value = read(outputs, level.extras, anchor, index);
    if (head.extra_rule == SIGMOID_ANGLE) return (sigmoid(value) - 0.25f) * 3.14159265f;
    if (head.extra_rule != POINTS && head.extra_rule != DOUBLED_POINTS) return value;
    const u32 axis = index % head.point_values;
    if (axis == 2) return sigmoid(value);
    return (cell_of(level, anchor, axis) + (head.extra_rule == POINTS ? value + 0.5f : 2.0f * value)) * level.stride;
}

// In cells from the cell's centre, for a box that is yet to be turned about its own.
SHARED float edge_before_turning(const Outputs& outputs, const Level& level, u32 anchor, u32 axis, float outwards) {
    const auto side = [&](u32 index) INLINE { return distance_to_side(outputs, level, anchor, index); };
    const float left = side(0), top = side(1), right = side(2), bottom = side(3);
    const float along = right - left, across = bottom - top, angle = extra_value(outputs, level, anchor, 0);
    const float sine = sinf(angle), cosine = cosf(angle);
    return 0.5f * (axis ? along * sine + across * cosine + outwards * (top + bottom) : along * cosine - across * sine + outwards * (left + right));
}

// One edge of the box, in input pixels: left, top, right or bottom.
SHARED float box_edge(const Outputs& outputs, const Level& level, u32 anchor, u32 side) {
    const Head& head = outputs.head;
    if (head.boxes == NO_BOX) return 0.0f;
    const u32 axis = side & 1;
    const float outwards = side < 2 ? -1.0f : 1.0f;
    const float cell = cell_of(level, anchor, axis);
    if (head.boxes == GRID_DISTANCES) {
        const bool turned = head.extra_rule == ANGLE || head.extra_rule == SIGMOID_ANGLE;
        const float away = turned ? edge_before_turning(outputs, level, anchor, axis, outwards) : outwards * distance_to_side(outputs, level, anchor, side);
        return (cell + 0.5f + away) * level.stride;
    }
    if (head.boxes == CORNERS) return read(outputs, level.boxes, anchor, side) * head.box_scale[axis];
    if (head.boxes == CORNERS_Y_FIRST) return read(outputs, level.boxes, anchor, side ^ 1) * head.box_scale[axis];
    const float centre = read(outputs, level.boxes, anchor, axis), size = read(outputs, level.boxes, anchor, axis + 2);
    if (head.boxes == CENTRE_SIZE) return (centre + outwards * 0.5f * size) * head.box_scale[axis];
    return (cell + centre + outwards * 0.5f * expf(size)) * level.stride;
}

// One word of a candidate: the two halves of its key, four edges, and then the extras.
SHARED u32 candidate_word(const Outputs& outputs, u64 key, u32 word) {
    if (word < 2) return static_cast<u32>(key >> (32 * word));
    float value = 0.0f;
    on_level(outputs.head, ~static_cast<u32>(key) / outputs.head.classes, [&](const Level& level, u32 at) INLINE {
        if (word < CANDIDATE_WORDS) value = box_edge(outputs, level, at, word - 2);
        else if (outputs.head.extras > 0) value = extra_value(outputs, level, at, word - CANDIDATE_WORDS);
    });
    u32 bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}
