//! A plan file: plain as trtexec writes it, after Ultralytics' metadata, or with ours beside it.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use memmap2::Mmap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::backend::tensorrt::LibraryVersion;
use crate::engine::Order;
use crate::engine::store::{self, Entry};
use crate::graph::{Port, Signature};
use crate::limits::MAX_ENGINE_METADATA_BYTES;

const SIDECAR_FORMAT: u32 = 1;

/// What `build --output` writes beside a plan.
#[derive(Serialize, Deserialize)]
pub struct Sidecar {
    format: u32,
    /// The plan's BLAKE3 hash.
    plan: String,
    pub library: LibraryVersion,
    pub batch: usize,
    pub port_names: Vec<String>,
    /// It was built with no GPU at hand.
    #[serde(default)]
    pub unverified: bool,
    #[serde(flatten)]
    pub signature: Signature,
}

pub struct PlanFile {
    map: Mmap,
    start: usize,
    pub digest: String,
    prefix: BTreeMap<String, String>,
    pub sidecar: Option<Sidecar>,
}

impl PlanFile {
    pub fn open(path: &Path) -> Result<Self> {
        let map = store::map(path)?;
        ensure!(!map.is_empty(), "it is empty");
        let (start, prefix) = if LibraryVersion::is_plan(&map) { Default::default() } else { read_prefix(&map)? };
        let digest = blake3::hash(&map[start..]).to_string();
        let sidecar = read_sidecar(&sidecar_path(path));
        Ok(Self { map, start, digest, prefix, sidecar })
    }

    pub fn plan(&self) -> &[u8] {
        &self.map[self.start..]
    }

    /// Whether it is the plan that the sidecar was written for, if there is one.
    pub fn is_intact(&self) -> bool {
        self.sidecar.as_ref().is_none_or(|sidecar| sidecar.plan == self.digest)
    }

    pub fn metadata(&self) -> &BTreeMap<String, String> {
        self.sidecar.as_ref().map_or(&self.prefix, |ours| &ours.signature.metadata)
    }

    /// As far as they are known without loading it.
    pub fn inputs(&self) -> &[Port] {
        self.sidecar.as_ref().map_or(&[], |ours| &ours.signature.inputs)
    }

    pub fn built_with(&self) -> Option<LibraryVersion> {
        self.sidecar.as_ref().map(|sidecar| sidecar.library).or_else(|| LibraryVersion::of_plan(self.plan()))
    }
}

/// Ultralytics writes a length and that much JSON before the plan.
fn read_prefix(bytes: &[u8]) -> Result<(usize, BTreeMap<String, String>)> {
    let split = bytes.split_first_chunk().and_then(|(length, rest)| {
        rest.split_at_checked(Some(u32::from_le_bytes(*length) as usize).filter(|&n| n <= MAX_ENGINE_METADATA_BYTES)?)
    });
    let Some((json, _)) = split.filter(|(_, plan)| LibraryVersion::is_plan(plan)) else {
        bail!("it is no TensorRT engine, or its start is damaged");
    };
    let fields: BTreeMap<String, Value> =
        serde_json::from_slice(json).context("the metadata at its start is damaged")?;
    let text = |value| if let Value::String(text) = value { text } else { python_literal(&value) };
    Ok((4 + json.len(), fields.into_iter().map(|(name, value)| (name, text(value))).collect()))
}

/// As Ultralytics writes the same value into an ONNX file.
fn python_literal(value: &Value) -> String {
    let field = |(name, value): (&String, &Value)| {
        let name = if name.parse::<u32>().is_ok() { name.clone() } else { Value::from(name.as_str()).to_string() };
        format!("{name}: {}", python_literal(value))
    };
    match value {
        Value::Null => "None".into(),
        Value::Bool(true) => "True".into(),
        Value::Bool(false) => "False".into(),
        Value::Array(items) => format!("[{}]", items.iter().map(python_literal).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) => {
            let mut fields: Vec<_> = fields.iter().collect();
            fields.sort_by_key(|(name, _)| name.parse::<u32>().ok());
            format!("{{{}}}", fields.into_iter().map(field).collect::<Vec<_>>().join(", "))
        }
        Value::Number(_) | Value::String(_) => value.to_string(),
    }
}

pub fn sidecar_path(plan: &Path) -> PathBuf {
    plan.with_added_extension("json")
}

fn read_sidecar(path: &Path) -> Option<Sidecar> {
    if !path.exists() {
        return None;
    }
    let read = || {
        let sidecar: Sidecar = serde_json::from_str(&crate::config::read_text(path)?)?;
        ensure!(sidecar.format == SIDECAR_FORMAT, "a newer jetlens wrote it");
        Ok(sidecar)
    };
    read().inspect_err(|error| log::warn!("{} is ignored: {error:#}", path.display())).ok()
}

/// Writes an entry's plan for its largest batch, and the metadata beside it.
pub fn write_plain(entry: &Entry, order: &Order, is_verified: bool, path: &Path) -> Result<()> {
    let header = &entry.header;
    let (plan, &batch) = entry.plans().zip(&header.batches).last().context("the entry holds no plan")?;
    let mut signature = order.with_plans_names(header.signature.clone());
    signature.metadata.extend(order.labels().map(|names| ("names".to_owned(), Value::from(names).to_string())));
    let sidecar = Sidecar {
        format: SIDECAR_FORMAT,
        plan: blake3::hash(plan).to_string(),
        library: header.library,
        batch,
        port_names: header.port_names.clone(),
        unverified: !is_verified,
        signature,
    };
    for (path, bytes) in [(path, plan), (&sidecar_path(path), &serde_json::to_vec_pretty(&sidecar)?)] {
        store::replace(path, |file| file.write_all(bytes))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ultralytics_metadata_reads_as_it_does_in_onnx() {
        let json =
            br#"{"task": "pose", "imgsz": [640, 480], "end2end": false, "names": {"10": "b\u00e4r", "2": "it's"}}"#;
        let file = [&(json.len() as u32).to_le_bytes()[..], json, b"ftrt plan"].concat();
        let (start, metadata) = read_prefix(&file).unwrap();
        assert_eq!(&file[start..], b"ftrt plan");
        let values: Vec<_> = ["task", "imgsz", "end2end", "names"].iter().map(|name| &metadata[*name]).collect();
        assert_eq!(values, ["pose", "[640, 480]", "False", r#"{2: "it's", 10: "bär"}"#]);
        assert!((0..start + 4).all(|length| read_prefix(&file[..length]).is_err()));
    }
}
