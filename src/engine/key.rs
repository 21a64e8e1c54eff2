//! All that an engine depends on.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::Order;
use super::store::id_of;
use crate::backend::cuda::GpuInfo;
use crate::backend::tensorrt::{LibraryVersion, tf32_override};
use crate::convert;
use crate::plan::Version;

const MODEL: &str = "model";
const PORTS: &str = "ports";
const FRAME_PATH: &str = "frame path";
const FP16_OUTPUTS: &str = "FP16 outputs";
/// Parts whose values would tell a reader nothing.
const OPAQUE: [&str; 3] = [MODEL, "calibration pictures", FRAME_PATH];

/// Named parts, as text, so that a key of any release can be compared with another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Key(BTreeMap<String, String>);

impl Key {
    pub(super) fn new(
        order: &Order,
        model_digest: [u8; 32],
        (library, target): (LibraryVersion, Version),
        gpu: Option<&GpuInfo>,
    ) -> Result<Self> {
        let (options, build) = (&order.options, &order.request.build);
        let auto = || "auto".to_owned();
        let shapes: BTreeMap<_, _> = options.input_shape.iter().cloned().collect();
        let gpu = gpu.filter(|_| !library.rtx);
        let ports = [
            (build.fp16_inputs, "FP16 inputs"),
            (build.fp16_outputs, FP16_OUTPUTS),
            (build.unchanged, "own"),
            (build.layer_sources, "profiled"),
        ];
        let ports: Vec<_> = ports.into_iter().filter_map(|(is_set, name)| is_set.then_some(name)).collect();
        let (adapter, labels) = (order.adapter_settings(), order.labels());
        let parts = [
            (MODEL, Some(blake3::Hash::from(model_digest).to_string())),
            ("library", Some(library.to_string())),
            ("GPU", gpu.map(|gpu| format!("{} (SM {}, {} multiprocessors)", gpu.name, gpu.sm, gpu.multiprocessors))),
            ("converters", Some(format!("revision {}", convert::REVISION))),
            ("target", Some(target.to_string())),
            ("precision", Some(order.precision().map_or_else(auto, |precision| precision.to_string()))),
            ("TF32 override", tf32_override()),
            ("batch mode", Some(order.batch_mode().map_or_else(auto, |mode| mode.to_string()))),
            ("batch", Some(order.batch().to_string())),
            ("input shapes", (!shapes.is_empty()).then(|| format!("{shapes:?}"))),
            ("DLA core", options.dla.map(|core| core.to_string())),
            ("calibration pictures", calibration_digest(order)?),
            (PORTS, (!ports.is_empty()).then(|| ports.join(" and "))),
            (FRAME_PATH, adapter.map(|adapter| serde_json::json!([adapter.revision, adapter.options]).to_string())),
            // They may settle how the calibration pictures are prepared.
            (
                "number of labels",
                labels.filter(|_| !options.calibration.is_empty()).map(|names| names.len().to_string()),
            ),
        ];
        Ok(Self(parts.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()))
    }

    pub fn id(&self) -> String {
        id_of(self)
    }

    /// Whether `run` takes it. `infer`, `build --output` and the benchmarks keep engines of their own.
    pub fn is_for_run(&self) -> bool {
        self.0.contains_key(FRAME_PATH) && self.0.get(PORTS).is_some_and(|ports| ports.ends_with(FP16_OUTPUTS))
    }

    pub fn has_model_of(&self, other: &Self) -> bool {
        self.0.get(MODEL) == other.0.get(MODEL)
    }

    /// What differs from an older key, in words.
    pub fn changes_since(&self, older: &Self) -> Vec<String> {
        let names: BTreeSet<_> = self.0.keys().chain(older.0.keys()).collect();
        let changed = names.into_iter().filter(|&name| self.0.get(name) != older.0.get(name));
        let describe = |name: &String| {
            let [old, new] = [older, self].map(|key| key.0.get(name).map_or("none", String::as_str));
            let detail = if OPAQUE.contains(&name.as_str()) { String::new() } else { format!(" from {old} to {new}") };
            format!("the {name} changed{detail}")
        };
        changed.map(describe).collect()
    }
}

fn calibration_digest(order: &Order) -> Result<Option<String>> {
    let digest = |file: &std::path::PathBuf| {
        let hashed =
            std::fs::File::open(file).and_then(|file| Ok(blake3::Hasher::new().update_reader(file)?.finalize()));
        Ok(hashed.with_context(|| format!("--calibration: {}", file.display()))?.to_string())
    };
    let digests = super::calibration_pictures(&order.options)?.iter().map(digest).collect::<Result<BTreeSet<_>>>()?;
    Ok((!digests.is_empty()).then(|| id_of(&digests)))
}
