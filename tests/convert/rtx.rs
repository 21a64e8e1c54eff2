//! What converts for `rtx` also builds with the real TensorRT-RTX, which needs no GPU for that.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use jetlens::backend::cuda::Gpu;
use jetlens::backend::tensorrt::{BuildSettings, Library, Progress, StoredPlan, port_names};
use jetlens::convert::{ConvertOptions, convert};
use jetlens::engine::{LoadedModel, Runner};
use jetlens::graph::{Binary, Graph, Op, Pooling, Port, Signature, Tensor, Window};
use jetlens::import::{ImportOptions, Snapshot};
use jetlens::plan::{Binding, Plan, Precision, Version};
use prost::encoding::bytes::encode;

use crate::chains::{joined, largest_error, seeds};
use crate::common::env_path;
use crate::generator::{Chain, SAMPLES, chain};
use crate::support::{Random, error, explicit, graph, listing, numbers, options, run_plain};

const SETTINGS: BuildSettings = BuildSettings {
    workspace_bytes: 1 << 28,
    cublas_and_cudnn: false,
    layer_sources: false,
    dla_core: None,
    timing_cache: &[],
};

/// TensorRT-RTX 1.6 needs over half a minute to compile these chains, which stack filters made of Gather and Reduce.
const SLOW_TO_COMPILE: [u64; 2] = [27, 39];

fn library() -> &'static Library {
    const NAME: &str = "libtensorrt_rtx.so.1";
    // Once a library is open, the loader finds it by its name alone.
    let _open = std::env::var_os("JETLENS_TEST_RTX_1_6").map(|folder| {
        // SAFETY: TensorRT's initialisers ask nothing of the program that loads it.
        unsafe { libloading::Library::new(Path::new(&folder).join(NAME)) }.unwrap()
    });
    Library::named(NAME).expect("TensorRT-RTX is installed").library.unwrap()
}

pub fn suite() -> PathBuf {
    env_path("JETLENS_TEST_ONNX_SUITE")
}

/// Builds each plan whose layers and types no earlier one had.
fn assert_all_build(plans: impl Iterator<Item = (String, Plan)>) {
    let library = library();
    let mut seen = HashSet::new();
    let mut faults = Vec::new();
    for (name, plan) in plans {
        let layers: Vec<_> = plan.layers.iter().map(|layer| (&layer.kind, &layer.inputs)).collect();
        if seen.insert(blake3::hash(format!("{layers:?}{:?}", plan.tensors).as_bytes())) {
            faults.extend(
                library
                    .build(&plan, &SETTINGS, &Progress::new(|_| ()))
                    .err()
                    .map(|error| format!("{name}: {error:#}{}", listing(&plan))),
            );
        }
    }
    assert!(faults.is_empty(), "{} of {} plans do not build:\n{}", faults.len(), seen.len(), faults.join("\n"));
    println!("{} different plans build", seen.len());
}

/// One of ONNX's operator tests, with all inputs but the first made constants, as real models have them.
fn suite_case(folder: &Path) -> Option<Graph> {
    const GRAPH_FIELD: u32 = 7;
    const INITIALIZER_FIELD: u32 = 5;
    let mut initializers = Vec::new();
    let inputs = (1..).map_while(|index| std::fs::read(folder.join(format!("test_data_set_0/input_{index}.pb"))).ok());
    inputs.for_each(|tensor| encode(INITIALIZER_FIELD, &tensor, &mut initializers));
    // Protocol Buffers merges a second `graph` field into the first.
    let mut model = std::fs::read(folder.join("model.onnx")).unwrap();
    encode(GRAPH_FIELD, &initializers, &mut model);
    Snapshot::from_bytes("case", model).and_then(|snapshot| snapshot.import(&ImportOptions::default())).ok()
}

#[test]
#[ignore = "needs TensorRT-RTX and ONNX's operator tests"]
fn every_plan_of_the_onnx_suite_builds() {
    let folders = std::fs::read_dir(suite()).unwrap().map(|entry| entry.unwrap().path());
    let plan = |folder: PathBuf| {
        let plan = convert(&suite_case(&folder)?, &options(explicit(Version::Rtx))).ok()?;
        Some((folder.file_name()?.to_str()?.to_owned(), plan))
    };
    let plans: Vec<_> = folders.filter_map(plan).collect();
    assert!(plans.len() > 580, "only {} cases convert", plans.len());
    assert_all_build(plans.into_iter());
}

fn chain_plans(default_count: u64) -> impl Iterator<Item = (u64, Chain, Plan)> {
    seeds(default_count).map(|seed| {
        let kinds =
            [(1, Precision::Fp32), (1, Precision::Fp16), (SAMPLES, Precision::Fp32), (SAMPLES, Precision::Fp16)];
        let ((batch, precision), chain) = (kinds[seed as usize % kinds.len()], chain(seed));
        let plan =
            convert(&chain.graph, &ConvertOptions { batch, precision, ..options(explicit(Version::Rtx)) }).unwrap();
        (seed, chain, plan)
    })
}

#[test]
#[ignore = "needs TensorRT-RTX"]
fn random_chains_build_in_fp16_and_in_batches() {
    assert_all_build(chain_plans(60).map(|(seed, _, plan)| (format!("seed {seed}"), plan)));
}

#[test]
#[ignore = "needs TensorRT-RTX"]
fn quantization_with_one_scale_builds() {
    let model = graph(&[2, 16], |b, x| {
        let scale = b.constant(Tensor::f32([1], [0.05]))?;
        b.apply(Op::FakeQuantize { axis: 0, min: -128, max: 127 }, &[x, scale])
    });
    let plan =
        convert(&model, &ConvertOptions { precision: Precision::Int8, ..options(explicit(Version::Rtx)) }).unwrap();
    assert!(plan.has_quantize_layers());
    assert_all_build([("one scale".to_owned(), plan)].into_iter());
}

/// Runs a plan on the GPU as if its whole batch were one sample.
fn run_on_gpu(gpu: &Gpu, plan: &Plan, input: Tensor) -> anyhow::Result<Vec<Tensor>> {
    let port = |binding: &Binding| Port { name: binding.name.clone(), ty: plan.ty(binding.tensor).clone() };
    let [inputs, outputs] = [&plan.inputs, &plan.outputs].map(|bindings| bindings.iter().map(port).collect::<Vec<_>>());
    let input = input.reshaped(inputs[0].ty.shape.clone());
    let signature = Signature { inputs, outputs, ..Signature::default() };
    let built = library().build(plan, &SETTINGS, &Progress::new(|_| ()))?;
    let stored = [StoredPlan { batch: 1, plan: &built.plan, runtime_cache: &[] }];
    let runner = Runner::TensorRt(library().load(gpu, &stored, &signature, &port_names(plan), None)?);
    LoadedModel { signature, runner, max_batch: 1, description: String::new() }.infer(vec![input])
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_random_chains_agree_with_the_reference() {
    let gpu = Gpu::open().unwrap().expect("there is a GPU");
    let check = |(seed, chain, plan): (u64, Chain, Plan)| {
        // All of them take minutes, which `--nocapture` can then tell from a hang.
        println!("seed {seed}");
        let tolerance = if plan.precision == Precision::Fp32 { 1e-3 } else { 3e-2 };
        let fault = match run_on_gpu(&gpu, &plan, joined(&chain.inputs[..plan.batch])) {
            Ok(outputs) => match largest_error(&outputs, &chain.expected[..plan.batch]) {
                error if error < tolerance => return None,
                error => format!("off by {error}"),
            },
            Err(error) => format!("{error:#}"),
        };
        Some(format!("seed {seed}: {fault}{}", listing(&plan)))
    };
    let (skipped, chains): (Vec<_>, Vec<_>) = chain_plans(200).partition(|(seed, ..)| SLOW_TO_COMPILE.contains(seed));
    skipped.iter().for_each(|(seed, ..)| println!("seed {seed} is left out"));
    let faults: Vec<_> = chains.into_iter().filter_map(check).collect();
    assert!(faults.is_empty(), "{} chains fail:\n{}", faults.len(), faults.join("\n"));
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_averages_that_differ_only_in_counting_their_padding_stay_apart() {
    let model = graph(&[1, 4, 8, 8], |b, x| {
        let window = Window { pad_before: vec![1; 2], pad_after: vec![1; 2], ..Window::new([3; 2]) };
        let [counted, left_out] = [true, false].map(|count_padding| {
            b.apply(Op::Pool { pooling: Pooling::Average { count_padding }, window: window.clone(), ceil: false }, &[x])
        });
        b.apply(Op::Binary(Binary::Sub), &[counted?, left_out?])
    });
    let (gpu, input) = (Gpu::open().unwrap().expect("there is a GPU"), Random(1).quarters(&[1, 4, 8, 8]));
    let found = run_on_gpu(&gpu, &convert(&model, &options(explicit(Version::Rtx))).unwrap(), input.clone()).unwrap();
    assert!(error(&numbers(&found[0]), &run_plain(&model, &input)) < 1e-5);
}
