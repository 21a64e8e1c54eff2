//! Every fixed bound in one place.

// Settings

/// The largest settings or label file.
pub const MAX_TEXT_FILE_BYTES: u64 = 4 << 20;

// Models

/// The most axes of a tensor, as in TensorRT.
pub const MAX_RANK: usize = 8;
/// The entries of all the tables of positions and weights that one conversion composes operators with.
pub const MAX_TABLE_ENTRIES: usize = 1 << 26;
/// The most elements of one tensor: 2 GiB in FP32. It also bounds every size, stride and padding.
pub const MAX_TENSOR_ELEMENTS: usize = 1 << 29;
/// The most operators in a model, and in the graph made from it.
pub const MAX_NODES: usize = 250_000;
/// The most inputs, constants and results in a graph.
pub const MAX_VALUES: usize = 1_000_000;
/// The most constant elements that the operators of a graph read in all. Each reading costs time, if not a copy.
pub const MAX_CONSTANT_READS: usize = 1 << 31;
/// The largest model, with all its files.
pub const MAX_MODEL_BYTES: u64 = 4 << 30;
/// The most nodes, attributes, tensors and other records in a model file.
pub const MAX_MODEL_RECORDS: usize = 1_000_000;
/// The largest Paddle or TVM model without its parameters.
pub const MAX_PROGRAM_BYTES: usize = 32 << 20;
/// What `--crop` may keep of a picture's sides. Above 1, as a few of timm's models have it, there is padding.
pub const CROP_SHARES: std::ops::RangeInclusive<f32> = 0.1..=2.0;

/// The largest YAML file beside a Paddle model.
pub const MAX_MODEL_SETTINGS_BYTES: usize = 512 << 10;
/// How deeply branches and functions may nest.
pub const MAX_NESTING: usize = 24;
/// The most inputs, outputs and attributes of all of a model's nodes, a function's counting at each call.
/// Every 64 bytes of a function count as one more.
pub const MAX_LINKS: usize = 4_000_000;
/// Longer node names are cut to this many characters.
pub const MAX_NODE_NAME_CHARS: usize = 200;
/// The elements that any model's constants may have in all, computed ones included: 256 MiB in FP32.
pub const BASE_CONSTANT_ELEMENTS: usize = 1 << 26;
/// The further elements for each byte of the model's files.
pub const CONSTANT_ELEMENTS_PER_BYTE: usize = 4;
/// What one entry of a table for resampling or pooling counts as.
pub const ELEMENTS_PER_TAP: usize = 32;
/// The arithmetic spent on folding constants, in steps per allowed element. What is left over stays in the graph.
pub const FOLDING_STEPS_PER_ELEMENT: usize = 8;
/// The most memory for the CPU executor's tensors and tables.
pub const MAX_CPU_EXECUTOR_BYTES: u64 = 4 << 30;

// Cameras

pub const MAX_CAMERAS: usize = 16;
/// The longest side of a frame, in pixels.
pub const MAX_FRAME_SIDE: u32 = 8192;
/// The longest name of a camera.
pub const MAX_CAMERA_NAME_BYTES: usize = 64;
/// The largest JPEG file: four bytes for each pixel of the largest frame.
pub const MAX_JPEG_FILE_BYTES: u64 = 256 << 20;
/// The longest header line of a Y4M stream or of one of its frames.
pub const MAX_Y4M_LINE_BYTES: usize = 4096;

// Results

/// The most candidates of one frame that go to NMS. The best are kept.
pub const MAX_CANDIDATES: usize = 4096;
/// The most points in a mask's outline.
pub const MAX_OUTLINE_POINTS: usize = 64;
/// The classes allowed for when neither a model's outputs nor any labels tell how many it has.
pub const UNNAMED_CLASSES: u32 = 1000;
/// The most objects in one result. The best are kept.
pub const MAX_OBJECTS: usize = 1024;

// Zones, lines and the preview

/// The most zones of all cameras together, and the most lines.
pub const MAX_PLACES: usize = 256;
pub const MAX_ZONE_POINTS: usize = 64;
pub const MAX_PLACE_NAME_BYTES: usize = 64;
/// A larger picture is scaled down to this for the page.
pub const MAX_PREVIEW_SIDE: u32 = 1280;
/// `--annotate` leaves this much of a disk free, or a tenth of a small one.
pub const ANNOTATE_FREE_BYTES: u64 = 512 << 20;
/// One more closes the oldest.
pub const MAX_HTTP_CONNECTIONS: usize = 64;
pub const MAX_HTTP_REQUEST_BYTES: usize = 32 << 10;
/// How long a client may take over its request, and over the whole exchange.
pub const HTTP_REQUEST_TIME: std::time::Duration = std::time::Duration::from_secs(10);
pub const HTTP_CONNECTION_TIME: std::time::Duration = std::time::Duration::from_secs(30);

// Links

/// The longest label, in bytes. Buffers hold it once for each object.
pub const MAX_LABEL_BYTES: usize = 1024;
/// The longest file name in a result that needs no allocation: Linux's longest path.
pub const MAX_FILE_NAME_BYTES: usize = 4096;
/// The results of one camera that may wait for one link.
pub const QUEUED_RESULTS: usize = 64;
/// The events that may wait in memory for the serial line, or for the spool.
pub const QUEUED_EVENTS: usize = 4 * MAX_OBJECTS;
/// The longest reason in an event; the rest is cut.
pub const MAX_DETAIL_BYTES: usize = 255;
/// The longest device name, topic prefix, client id or user name.
pub const MAX_NAME_BYTES: usize = 512;
pub const MAX_PASSWORD_BYTES: usize = u16::MAX as usize;
/// The sizes that the event spool may be given. What it holds is in memory too.
pub const SPOOL_KIB: std::ops::RangeInclusive<i64> = 64..=256 * 1024;
/// A larger picture is scaled down to this for a snapshot or for `--annotate`.
pub const MAX_SNAPSHOT_SIDE: u32 = 1920;
pub const MAX_COMMAND_BYTES: usize = 4096;
/// The commands that may wait their turn; more are dropped.
pub const QUEUED_COMMANDS: usize = 64;
/// A larger message from the broker breaks the connection.
pub const MAX_INCOMING_PACKET_BYTES: usize = 256 << 10;
/// What `jetlens listen` keeps of one frame or line.
pub const MAX_LISTENED_BYTES: usize = 512 << 10;
/// How long a run over files waits for a link that has never worked.
pub const FIRST_CONTACT_TIME: std::time::Duration = std::time::Duration::from_secs(20);
/// How long a file's frames in hand wait for a link after a signal, and then how long links get to flush.
pub const FLUSH_TIME: std::time::Duration = std::time::Duration::from_secs(2);

// Engines

/// The most samples in one run of an engine.
pub const MAX_BATCH: usize = 64;
/// How much of a layer's or tensor's name TensorRT is given. It refuses 4,096 bytes.
pub const MAX_TENSORRT_NAME_CHARS: usize = 512;
/// How much of one of TensorRT's errors is quoted.
pub const MAX_TENSORRT_MESSAGE_CHARS: usize = 400;
/// The size to which the engine store is pruned, unless `--store-limit` gives another.
pub const DEFAULT_STORE_MIB: u32 = 2048;
/// The most pictures that INT8's ranges are measured on. Of more, an even spread is taken.
pub const MAX_CALIBRATION_PICTURES: usize = 256;
/// The most metadata before a prebuilt engine or beside it.
pub const MAX_ENGINE_METADATA_BYTES: usize = 4 << 20;
/// How often a build is started, each time with a quarter of the workspace, while memory runs out.
pub const MAX_BUILD_ATTEMPTS: u32 = 3;
/// How long TensorRT may work on an engine with no sign of progress. Before version 10 it gives none.
pub const MAX_SILENT_BUILD: std::time::Duration = std::time::Duration::from_secs(6 * 3600);
/// The bounds of a build's workspace.
pub const WORKSPACE_BYTES: std::ops::RangeInclusive<usize> = 16 << 20..=4 << 30;
