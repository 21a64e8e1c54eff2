//! The kernels compile for every Jetson, and give on a GPU what the same arithmetic gives on the CPU.

use half::f16;
use jetlens::backend::cuda::{DeviceBuffer, Gpu, Kernel, Launch, Module, Nvrtc, PinnedBuffer, Stream};
use jetlens::camera::{Rotation, View};
use jetlens::config::{DecodeOptions, FilterOptions};
use jetlens::graph::DType;
use jetlens::vision::{Interpolation, Resize, Vision, describe_frame, host};

use crate::{common, frames, noise, plain_vision, preprocess, signature};

type Ports = &'static [(&'static str, &'static [usize])];
type Notes = &'static [(&'static str, &'static str)];

const CUT: Ports =
    &[("b0", &[1, 64, 80, 80]), ("s0", &[1, 5, 80, 80]), ("b1", &[1, 64, 40, 40]), ("s1", &[1, 5, 40, 40])];
const PARTLY_JOINED: Ports =
    &[("b0", &[1, 64, 8000]), ("s0", &[1, 5, 8000]), ("b1", &[1, 64, 20, 20]), ("s1", &[1, 5, 20, 20])];
const CUT_WITH_POINT: Ports = &[("b", &[1, 4, 80, 80]), ("s", &[1, 5, 80, 80]), ("e", &[1, 3, 80, 80])];
const CUT_WITH_ANGLE: Ports = &[("b", &[1, 64, 80, 80]), ("s", &[1, 5, 80, 80]), ("e", &[1, 1, 80, 80])];
const MODELS: [(&str, Ports, Notes); 12] = [
    ("yolov8", PARTLY_JOINED, &[("jetlens.head", "{}")]),
    ("yolov8", CUT, &[("jetlens.head", "{}")]),
    ("yolo-end2end", &[("b", &[1, 4, 8400]), ("s", &[1, 5, 8400])], &[("jetlens.head", r#"{"top":300}"#)]),
    ("yolov8", CUT_WITH_POINT, &[("jetlens.head", r#"{"extras":"doubled-points"}"#)]),
    ("yolov8", CUT_WITH_ANGLE, &[("jetlens.head", r#"{"extras":"sigmoid-angle"}"#)]),
    ("yolov8", &[("out", &[1, 39, 8400]), ("protos", &[1, 32, 16, 16])], &[]),
    ("yolov5", &[("out", &[1, 25200, 9])], &[]),
    ("yolox", &[("out", &[1, 8400, 9])], &[]),
    ("efficient-nms", &[("n", &[1, 1]), ("b", &[1, 9, 4]), ("s", &[1, 9]), ("c", &[1, 9])], &[]),
    ("ssd", &[("scores", &[1, 4420, 3]), ("boxes", &[1, 4420, 4])], &[]),
    ("detr", &[("logits", &[1, 100, 3]), ("boxes", &[1, 100, 4])], &[]),
    ("classify", &[("logits", &[1, 3])], &[]),
];

fn model((decoder, outputs, notes): (&str, Ports, Notes), dtype: DType) -> Vision {
    let mut signature = signature(&[1, 3, 640, 640], outputs, notes);
    signature.inputs.iter_mut().chain(&mut signature.outputs).for_each(|port| port.ty.dtype = dtype);
    Vision::new(&signature, &DecodeOptions { decoder: Some(decoder.into()), ..DecodeOptions::default() }).unwrap()
}

fn compile_every_family(library: &str, version: i32, architectures: &[u32]) {
    let nvrtc = Nvrtc::open(&common::env_path(library)).unwrap();
    assert_eq!(nvrtc.version().unwrap().0, version);
    let families =
        MODELS.into_iter().zip([DType::F16, DType::F32].into_iter().cycle()).map(|(it, dtype)| model(it, dtype));
    let bicubic = crate::resizing(&[1, 3, 224, 224], (Resize::Crop, 1.0), Interpolation::PillowBicubic);
    for source in families.chain([bicubic]).map(|vision| vision.kernel_source()) {
        for &sm in architectures {
            let image = nvrtc.compile(&source, sm).unwrap();
            for name in ["preprocess", "decode", "masks"] {
                assert!(image.windows(name.len()).any(|window| window == name.as_bytes()), "{name} is missing");
            }
        }
    }
}

#[test]
#[ignore = "needs NVRTC 12"]
fn nvrtc_12_compiles_for_nano_xavier_and_orin() {
    compile_every_family("JETLENS_TEST_NVRTC_12", 12, &[53, 72, 87]);
}

#[test]
#[ignore = "needs NVRTC 10.2"]
fn jetpack_4s_nvrtc_compiles() {
    // This NVRTC looks for its built-ins on the loader's path.
    if !common::is_alone(&[("LD_LIBRARY_PATH", common::env_path("JETLENS_TEST_NVRTC_10").parent().unwrap())]) {
        return;
    }
    // The x86-64 build lacks Tegra's 53; 52 has a subset of its instructions.
    compile_every_family("JETLENS_TEST_NVRTC_10", 10, &[52]);
}

struct Rig {
    gpu: Gpu,
    stream: Stream,
    nvrtc: Nvrtc,
}

impl Rig {
    fn open() -> Self {
        let gpu = Gpu::open().unwrap().expect("a GPU");
        Self { stream: Stream::new(&gpu).unwrap(), nvrtc: Nvrtc::for_driver(gpu.info().driver_version).unwrap(), gpu }
    }

    fn kernel(&self, vision: &Vision, name: &std::ffi::CStr) -> Kernel {
        let image = self.nvrtc.compile(&vision.kernel_source(), self.gpu.info().sm).unwrap();
        Module::load(&self.gpu, &image).unwrap().kernel(name).unwrap()
    }

    fn upload(&self, bytes: &[u8]) -> DeviceBuffer {
        let mut buffer = DeviceBuffer::new(&self.gpu, bytes.len()).unwrap();
        buffer.write(bytes).unwrap();
        buffer
    }

    fn launch<const N: usize>(&self, kernel: &Kernel, launch: Launch, addresses: [u64; N]) {
        // SAFETY: each test sizes its buffers as the pipeline does, and they outlive the wait.
        unsafe { kernel.launch(&self.stream, launch, addresses) }.unwrap();
        self.stream.synchronize().unwrap();
    }
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_preprocessing_equals_the_cpus() {
    compare_preprocessing(plain_vision(&[1, 3, 70, 90], Resize::Letterbox));
    for interpolation in [Interpolation::PillowBilinear, Interpolation::PillowBicubic] {
        for fit in [(Resize::Crop, 0.9), (Resize::Letterbox, 1.0)] {
            compare_preprocessing(crate::resizing(&[1, 70, 90, 3], fit, interpolation));
        }
    }
}

fn compare_preprocessing(vision: Vision) {
    let rig = Rig::open();
    let kernel = rig.kernel(&vision, c"preprocess");
    let tensor = PinnedBuffer::new(&rig.gpu, 4 * vision.preprocessor.frame_elements()).unwrap();
    let turned = View { rotation: Rotation::Quarter, region: [0.1, 0.2, 1.0, 0.9], ..View::default() };
    for (width, height, view) in [(321, 243, View::default()), (37, 21, turned), (1, 1, View::default())] {
        for layout in frames::layouts(width, height) {
            let pixels: Vec<_> = noise(3).take(layout.bytes()).map(|value| (value * 256.0) as u8).collect();
            let frame = rig.upload(&pixels);
            let descriptor = describe_frame(&layout, &vision.preprocessor.place(&layout, &view), frame.address());
            let descriptor = rig.upload(bytemuck::bytes_of(&descriptor));
            rig.launch(&kernel, Launch { blocks: [3, 1, 1], threads: 256 }, [descriptor.address(), tensor.address()]);
            let pairs = bytemuck::cast_slice::<u8, f32>(&tensor)
                .iter()
                .zip(preprocess::on_cpu(&vision, &layout, &pixels, &view));
            // A fused multiply-add can tip a value that lies halfway between two levels.
            let differences: Vec<_> =
                pairs.map(|(a, b)| (a - b).abs()).filter(|&difference| difference != 0.0).collect();
            assert!(differences.len() < 200 && differences.iter().all(|&d| d == 1.0), "{layout:?}: {differences:?}");
        }
    }
}

/// Candidates by their anchor and class, each as its score and its other values.
fn by_position(vision: &Vision, result: &[u32]) -> Vec<(u32, Vec<f32>)> {
    let head = vision.decoder.head();
    let all = result[1..].chunks_exact(head.candidate_words()).take(result[0].min(head.capacity) as usize);
    let mut all: Vec<_> = all.map(|words| (words[0], bytemuck::cast_slice(&words[1..]).to_vec())).collect();
    all.sort_by_key(|(position, _)| *position);
    all
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_decoding_equals_the_cpus_with_and_without_overflow() {
    const BATCH: usize = 3;
    let rig = Rig::open();
    for (description, dtype) in MODELS.into_iter().flat_map(|model| [(model, DType::F32), (model, DType::F16)]) {
        let vision = model(description, dtype);
        let (head, kernel) = (vision.decoder.head(), rig.kernel(&vision, c"decode"));
        // Coarse steps are exact in FP16, and make many scores equal.
        let tensor = |(seed, (_, shape)): (u64, &(&str, &[usize]))| -> Vec<f32> {
            noise(seed)
                .take(BATCH * shape.iter().product::<usize>())
                .map(|value| (value * 512.0).ceil() / 512.0)
                .collect()
        };
        let tensors: Vec<_> = (0..).zip(description.1).map(tensor).collect();
        let upload = |values: &Vec<f32>| match dtype {
            DType::F16 => {
                rig.upload(bytemuck::cast_slice(&values.iter().map(|&v| f16::from_f32(v)).collect::<Vec<_>>()))
            }
            _ => rig.upload(bytemuck::cast_slice(values)),
        };
        let buffers: Vec<_> = tensors.iter().map(upload).collect();
        let addresses =
            rig.upload(bytemuck::cast_slice(&buffers.iter().map(DeviceBuffer::address).collect::<Vec<_>>()));
        let tallies = DeviceBuffer::new(&rig.gpu, BATCH * 8).unwrap();
        let keys = DeviceBuffer::new(&rig.gpu, BATCH * 8 * (head.most_keys() + head.capacity as usize)).unwrap();
        let results = PinnedBuffer::new(&rig.gpu, BATCH * 4 * head.result_words()).unwrap();
        for score in [0.001, 0.7301, 0.001, 0.9901] {
            let thresholds = vision.thresholds(&FilterOptions { score, ..FilterOptions::default() }).unwrap();
            let on_device = rig.upload(bytemuck::cast_slice(&thresholds));
            let [a, b, c, d] = [&addresses, &on_device, &tallies, &keys].map(DeviceBuffer::address);
            let launch = Launch { blocks: [head.anchors.div_ceil(128), 1, BATCH as u32], threads: 128 };
            rig.launch(&kernel, launch, [a, b, c, d, results.address()]);
            for (sample, got) in bytemuck::cast_slice::<u8, u32>(&results).chunks_exact(head.result_words()).enumerate()
            {
                let (mut keys, mut expected) = (vec![0; head.most_keys()], vec![0; head.result_words()]);
                host::Outputs::new(head, tensors.iter().map(Vec::as_slice)).decode(
                    sample,
                    &thresholds,
                    &mut keys,
                    &mut expected,
                );
                let case = format!("{} {dtype} at {score}", description.0);
                assert_eq!(got[0], expected[0], "{case}");
                for ((at, got), (expected_at, expected)) in
                    by_position(&vision, got).iter().zip(by_position(&vision, &expected))
                {
                    let close = got.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-3);
                    assert!(*at == expected_at && close, "{case}: {got:?} for {expected:?}");
                }
            }
        }
    }
}
