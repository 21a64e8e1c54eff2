//! What a caller asks of [`load`](super::load), besides the user's model options.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::graph::{Graph, Signature, Tensor};
use crate::plan::Version;

/// Where a model's bytes are.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Model {
    File(PathBuf),
    /// An ONNX model in memory, with a name for messages.
    Onnx {
        name: String,
        bytes: Vec<u8>,
    },
}

impl<P: AsRef<Path> + ?Sized> From<&P> for Model {
    fn from(path: &P) -> Self {
        Self::File(path.as_ref().to_owned())
    }
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Onnx { name, .. } => name.fmt(f),
        }
    }
}

#[derive(Clone, Default)]
pub struct LoadRequest {
    pub build: BuildOptions,
    pub examples: Examples,
    /// Without one the engine has the model's own inputs and outputs.
    pub adapter: Option<Arc<dyn Adapter>>,
    /// Once set, a build in its own process ends with [`Interrupted`].
    pub stop: Arc<AtomicBool>,
}

#[derive(Debug, thiserror::Error)]
#[error("the engine's build was interrupted")]
pub struct Interrupted;

/// The caller's part of an engine's key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BuildOptions {
    /// The most samples in one run. `--max-batch` replaces it.
    pub batch: usize,
    /// Lets an FP16 engine take its float inputs as FP16. The runner tells each port's real type.
    pub fp16_inputs: bool,
    /// Lets an engine give as FP16 the outputs that it computes so.
    pub fp16_outputs: bool,
    /// Skips the adapter's rewrite. It still makes the inputs for verification and calibration.
    pub unchanged: bool,
    /// Keeps in the engine which nodes each of its layers came from, for a profile.
    pub layer_sources: bool,
}

impl Default for BuildOptions {
    fn default() -> Self {
        Self { batch: 1, fp16_inputs: false, fp16_outputs: false, unchanged: false, layer_sources: false }
    }
}

/// The user's own data, to verify a new engine with. It is no part of the key.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Examples {
    #[default]
    None,
    /// Picture files, or folders of them.
    Pictures(Vec<PathBuf>),
    /// A `.npy` file for each input, by the input's name.
    Tensors(Vec<(String, PathBuf)>),
}

#[derive(Clone, Copy, Debug)]
pub enum Picture<'a> {
    File(&'a Path),
    /// The synthetic scene. Each number gives another picture.
    Synthetic(usize),
}

/// Options by their names in a settings file.
pub type Options = serde_json::Map<String, Value>;

/// Leaves out the options that have their defaults, so that adding one changes no key.
pub fn only_set(options: impl IntoIterator<Item = (String, Value)>) -> Options {
    let defaults = [Value::Null, false.into(), "auto".into(), Value::Array(Vec::new())];
    options.into_iter().filter(|(_, value)| !defaults.contains(value)).collect()
}

/// All that an [`Adapter`] depends on. A build's own process gets its adapter back from this.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct AdapterSettings {
    /// Of the adapter's code. It enters the key.
    pub revision: u32,
    /// Those that the user has set. They enter the key.
    pub options: Options,
    /// The label file's name and lines. Their number can tell the model's family, and so how pictures are prepared.
    pub labels: Option<(String, Vec<String>)>,
    /// Whether a model that the frame path cannot serve is built all the same.
    pub lenient: bool,
}

/// Fits a model to its caller's frame path.
pub trait Adapter {
    fn settings(&self) -> &AdapterSettings;

    /// Changes the imported graph for a target and a batch size, or refuses it before anything is built. Notes left in
    /// its metadata come back in the loaded model's signature.
    fn rewrite(&self, graph: Graph, target: Version, batch: usize) -> Result<Graph>;

    /// A picture as the rewritten model's one input, or `None` if the model takes no picture.
    fn input(&self, signature: &Signature, picture: Picture) -> Result<Option<Tensor>>;

    /// The scores that the caller would read from these outputs of one sample, in any order. Verification watches the
    /// best, which vanish among the background in any measure of a whole tensor.
    fn scores(&self, _signature: &Signature, _outputs: &[Tensor]) -> Vec<f32> {
        Vec::new()
    }

    /// The source that the caller will give to [`compile_kernels`](super::compile_kernels) for an engine with these
    /// ports, so that the build can compile it ahead.
    fn kernel_source(&self, _signature: &Signature) -> Option<String> {
        None
    }
}
