//! Refuses the settings that `run` would refuse, and leaves alone a service that is running.

use std::fs::File;
use std::os::unix::fs::FileTypeExt;

use anyhow::{Context, Result};

use crate::board::Board;
use crate::config::{Backend, ModelOptions, PrecisionChoice, RunOptions};
use crate::engine::{self, Model, Preview};
use crate::pipeline::Analyser;
use crate::vision::Vision;
use crate::{camera, report, usage_error};

/// A camera's `source` ends up as the model's when its table's header is missing.
pub fn check_source(model: &Model, options: &ModelOptions) -> Result<()> {
    if let (Model::File(path), Some(source)) = (model, &options.source)
        && !engine::is_prebuilt(path)
        && source != path
    {
        usage_error!("--source is the model of a prebuilt engine, and {model} is none; a camera is --camera");
    }
    Ok(())
}

/// Only `with_engine` touches the GPU, and may build.
pub fn check(model: &Model, options: &RunOptions, with_engine: bool) -> Result<()> {
    let board = Board::of(&options.model_options);
    board.check_dla(options.model_options.dla)?;
    if options.model_options.backend == Backend::Cpu {
        engine::check_for_cpu(&options.model_options)?;
    }
    check_source(model, &options.model_options)?;
    report::check_links(&board.links(&options.links)?)?;
    let cameras = options.cameras.cameras()?;
    // What is read from a pipe is lost to the service.
    let is_pipe = |source| std::fs::metadata(source).is_ok_and(|metadata| metadata.file_type().is_fifo());
    if !cameras.iter().any(|(_, settings)| is_pipe(&settings.source)) {
        camera::open(&options.cameras)?;
    }
    super::answers::check(options)?;
    let request = options.load_request(cameras.len())?;
    match model {
        _ if with_engine => Analyser::load(model, options, &request).map(drop),
        Model::File(path) if engine::is_prebuilt(path) => File::open(path).map(drop).context(model.to_string()),
        _ => {
            engine::calibration_pictures(&options.model_options)?;
            // Calibration takes minutes, and is left to the build.
            let mut quick = options.model_options.clone();
            if !std::mem::take(&mut quick.calibration).is_empty() {
                quick.precision = PrecisionChoice::Auto;
            }
            let Preview { graph, plan } = engine::preview(model.clone(), &quick, &request)?;
            plan?;
            let vision = Vision::new(&graph.signature(), &options.decode).with_context(|| model.to_string())?;
            vision.check_tracking(&options.tracking, &options.filter).with_context(|| model.to_string())?;
            vision.thresholds(&options.filter).map(drop).with_context(|| model.to_string())
        }
    }
}
