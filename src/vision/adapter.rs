//! Fits a model to the frame path when its engine is built, and feeds it pictures as the frame path will.

use std::sync::Arc;

use anyhow::Result;

use super::candidate::{Candidate, decode_tensors};
use super::head_cut::cut_head;
use super::{InputShape, Preprocessor, Recipe, Resize, Vision, host};
use crate::camera::synthetic::{Pace, Scene, SyntheticCamera};
use crate::camera::{self, View};
use crate::config::{DecodeOptions, LabelFile};
use crate::engine::{Adapter, AdapterSettings, Options, Picture, only_set};
use crate::graph::{DType, Graph, Signature, Tensor};
use crate::plan::Version;

/// Raise it whenever a rewrite changes, so that stored engines are built again.
const REVISION: u32 = 4;
const KEEP_HEAD: &str = "keep-head";

#[derive(Debug)]
pub struct FramePathAdapter {
    settings: AdapterSettings,
    decode: DecodeOptions,
}

impl FramePathAdapter {
    pub fn new(decode: &DecodeOptions, keep_head: bool) -> Result<Self> {
        // By way of text, in which 0.95 stays 0.95.
        let options: Options = serde_json::from_str(&serde_json::to_string(decode)?)?;
        let labels = decode.labels.as_ref().map(|file| file.names().map(|names| (file.to_string(), names.to_vec())));
        let settings = AdapterSettings {
            revision: REVISION,
            options: only_set(options.into_iter().chain([(KEEP_HEAD.to_owned(), keep_head.into())])),
            labels: labels.transpose()?,
            lenient: false,
        };
        Ok(Self { settings, decode: decode.clone() })
    }

    /// Lets through a model that the frame path cannot serve.
    pub fn lenient(mut self) -> Self {
        self.settings.lenient = true;
        self
    }

    /// The adapter whose [`Adapter::settings`] these are.
    pub fn restore(settings: AdapterSettings) -> Result<Arc<dyn Adapter>> {
        let labels = settings.labels.clone().map(|(file, names)| LabelFile::already_read(file.into(), names));
        let decode = DecodeOptions { labels, ..serde_json::from_value(settings.options.clone().into())? };
        Ok(Arc::new(Self { settings, decode }))
    }
}

impl Adapter for FramePathAdapter {
    fn settings(&self) -> &AdapterSettings {
        &self.settings
    }

    fn rewrite(&self, graph: Graph, target: Version, batch: usize) -> Result<Graph> {
        let signature = graph.signature();
        match Vision::new(&signature, &self.decode) {
            Err(error) if !self.settings.lenient => return Err(error),
            Err(error) if InputShape::of(&signature).is_ok() => log::warn!("`jetlens run` will refuse it: {error:#}"),
            _ => {}
        }
        // Labels are not in the key, so the cut must not depend on them.
        let unlabelled = DecodeOptions { labels: None, ..self.decode.clone() };
        let keeps_head = self.settings.options.contains_key(KEEP_HEAD);
        let cut = if keeps_head { None } else { cut_head(&graph, &unlabelled, target, batch) };
        Ok(cut.inspect(|_| log::debug!("the engine ends at the head's last convolutions")).unwrap_or(graph))
    }

    fn kernel_source(&self, signature: &Signature) -> Option<String> {
        Vision::new(signature, &self.decode).ok().map(|vision| vision.kernel_source())
    }

    fn scores(&self, signature: &Signature, outputs: &[Tensor]) -> Vec<f32> {
        let Ok(Vision { input, decoder, .. }) = Vision::new(signature, &self.decode) else { return Vec::new() };
        let results: Vec<_> = (0..input.frames).map(|frame| decode_tensors(&decoder.head, outputs, frame)).collect();
        results.iter().flat_map(|result| Candidate::all(&decoder.head, result)).map(Candidate::score).collect()
    }

    fn input(&self, signature: &Signature, picture: Picture) -> Result<Option<Tensor>> {
        let Ok(shape) = InputShape::of(signature) else { return Ok(None) };
        let recipe = match Vision::new(signature, &self.decode) {
            Ok(vision) => vision.decoder.recipe,
            Err(_) => Recipe::unit(Resize::Letterbox),
        };
        let preprocessor = Preprocessor::new(&shape, &self.decode.recipe(recipe.for_model(signature))?);
        let camera::Picture { layout, pixels } = match picture {
            Picture::File(path) => camera::read_picture(path)?,
            Picture::Synthetic(number) => {
                let layout = SyntheticCamera::default_layout();
                let mut pixels = vec![0; layout.bytes()];
                SyntheticCamera::new(Scene::new(number as u64), layout, Pace::LIVE).draw(100, &mut pixels);
                camera::Picture { layout, pixels }
            }
        };
        let mut values = vec![0.0; shape.frames * preprocessor.frame_elements()];
        for slot in 0..shape.frames {
            // A model with a batch of its own sees another part of the picture in each slot.
            let view = View { region: [0.5 * slot as f32 / shape.frames as f32, 0.0, 1.0, 1.0], ..View::default() };
            let placement = preprocessor.place(&layout, &view);
            host::preprocess(&preprocessor, (&pixels, &layout), &placement, (&mut values, slot))?;
        }
        let ty = signature.inputs[0].ty.clone();
        Ok(Some(match ty.dtype {
            DType::I32 => Tensor::i32(ty.shape, bytemuck::cast_slice(&values)),
            _ => Tensor::f32(ty.shape, values),
        }))
    }
}
