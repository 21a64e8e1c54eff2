//! All that one load was asked for, and the steps from there to a graph.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::json;

use super::store::Usage;
use super::{AdapterSettings, LoadRequest, Model, Picture, is_prebuilt, only_set, pictures};
use crate::board::Board;
use crate::config::{BatchModeChoice, ModelOptions, PrecisionChoice};
use crate::convert::{self, ConvertOptions, Ranges};
use crate::graph::{Graph, Signature};
use crate::import::{ImportOptions, Snapshot};
use crate::limits::MAX_BATCH;
use crate::plan::{BatchMode, Precision, Version};
use crate::usage_error;

#[derive(Clone)]
pub struct Order {
    pub model: Model,
    pub options: ModelOptions,
    pub request: LoadRequest,
    /// The class names of the prebuilt plan that the model stands in for.
    pub plans_names: Option<String>,
}

impl Order {
    pub fn new(model: Model, options: &ModelOptions, request: &LoadRequest) -> Result<Self> {
        let order = Self { model, options: options.clone(), request: request.clone(), plans_names: None };
        if !options.calibration.is_empty() && options.precision != PrecisionChoice::Int8 {
            usage_error!("--calibration is for INT8: give --precision int8 with it");
        }
        if options.dla.is_some() && options.precision == PrecisionChoice::Fp32 {
            usage_error!("a DLA computes only in FP16 and INT8: leave out --dla or --precision fp32");
        }
        Board::of(options).check_dla(options.dla)?;
        if !(1..=MAX_BATCH).contains(&order.batch()) {
            usage_error!("a batch has 1 to {MAX_BATCH} frames, not {}", order.batch());
        }
        Ok(order)
    }

    pub fn is_prebuilt(&self) -> bool {
        matches!(&self.model, Model::File(path) if is_prebuilt(path))
    }

    pub fn batch(&self) -> usize {
        self.options.max_batch.unwrap_or(self.request.build.batch)
    }

    /// `None` for auto.
    pub fn precision(&self) -> Option<Precision> {
        match self.options.precision {
            PrecisionChoice::Auto => None,
            PrecisionChoice::Fp32 => Some(Precision::Fp32),
            PrecisionChoice::Fp16 => Some(Precision::Fp16),
            PrecisionChoice::Int8 => Some(Precision::Int8),
        }
    }

    /// `None` for auto.
    pub fn batch_mode(&self) -> Option<BatchMode> {
        match self.options.batch_mode {
            BatchModeChoice::Auto => None,
            BatchModeChoice::Implicit => Some(BatchMode::Implicit),
            BatchModeChoice::Explicit => Some(BatchMode::Explicit),
        }
    }

    pub fn adapter_settings(&self) -> Option<&AdapterSettings> {
        self.request.adapter.as_ref().map(|adapter| adapter.settings())
    }

    pub fn labels(&self) -> Option<&[String]> {
        Some(&self.adapter_settings()?.labels.as_ref()?.1)
    }

    pub fn with_plans_names(&self, mut signature: Signature) -> Signature {
        signature.metadata.extend(self.plans_names.clone().map(|names| ("names".to_owned(), names)));
        signature
    }

    /// What another board needs, besides the model, to find this order's engine and to name its classes.
    pub fn usage(&self) -> Usage {
        let options = &self.options;
        let sizes = |shape: &[usize]| shape.iter().map(usize::to_string).collect::<Vec<_>>().join("x");
        let shapes: Vec<_> =
            options.input_shape.iter().map(|(name, shape)| format!("{name}={}", sizes(shape))).collect();
        let pictures = options.calibration.iter().flat_map(std::path::absolute);
        let own = [
            ("precision", json!(options.precision)),
            ("target", json!(options.target)),
            ("batch-mode", json!(options.batch_mode)),
            ("max-batch", json!(self.batch())),
            ("input-shape", json!(shapes)),
            ("calibration", pictures.map(|path| path.display().to_string()).collect()),
            ("dla", json!(options.dla)),
        ];
        let mut all = self.adapter_settings().map(|adapter| adapter.options.clone()).unwrap_or_default();
        all.extend(only_set(own.map(|(name, value)| (name.to_owned(), value))));
        Usage { options: all, labels: self.labels().map(<[String]>::to_vec) }
    }

    pub fn snapshot(&self) -> Result<Snapshot> {
        match &self.model {
            Model::File(path) => Snapshot::read(path),
            Model::Onnx { name, bytes } => Snapshot::from_bytes(name, bytes.clone()),
        }
    }

    /// The graph to build: the model's, as the adapter rewrites it.
    pub fn graph(&self, snapshot: &Snapshot, target: Version) -> Result<Graph> {
        let graph = snapshot.import(&ImportOptions { input_shapes: self.options.input_shape.clone() })?;
        match self.request.adapter.as_ref().filter(|_| !self.request.build.unchanged) {
            Some(adapter) => adapter.rewrite(graph, target, self.batch()).with_context(|| self.model.to_string()),
            None => Ok(graph),
        }
    }

    pub fn convert_options(&self, graph: &Graph, version: Version, precision: Precision) -> Result<ConvertOptions> {
        Ok(ConvertOptions {
            version,
            precision,
            batch_mode: self.batch_mode(),
            batch: self.batch(),
            fp16_inputs: self.request.build.fp16_inputs,
            fp16_outputs: self.request.build.fp16_outputs,
            ranges: self.calibrate(graph)?,
            dla: self.options.dla.is_some(),
            ..Default::default()
        })
    }

    fn calibrate(&self, graph: &Graph) -> Result<Ranges> {
        let files = pictures::calibration_pictures(&self.options)?;
        if files.is_empty() {
            return Ok(Ranges::new());
        }
        log::info!("measuring INT8 ranges on {} pictures", files.len());
        let signature = graph.signature();
        let sample = |file: &PathBuf| {
            let input = self.request.adapter.as_ref().map(|adapter| adapter.input(&signature, Picture::File(file)));
            match input.transpose()?.flatten() {
                Some(input) => Ok(vec![input]),
                None => usage_error!("{} takes no picture, so --calibration cannot measure it", self.model),
            }
        };
        convert::calibrate(graph, files.iter().map(sample))
    }
}
