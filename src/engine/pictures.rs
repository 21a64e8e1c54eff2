//! Chooses among the user's pictures.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::camera::list_pictures;
use crate::config::ModelOptions;
use crate::limits::MAX_CALIBRATION_PICTURES;

pub fn calibration_pictures(options: &ModelOptions) -> Result<Vec<PathBuf>> {
    spread(&options.calibration, MAX_CALIBRATION_PICTURES).context("--calibration")
}

/// At most `most` files, evenly spread over those that `paths` name or hold.
pub fn spread(paths: &[PathBuf], most: usize) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        let is_folder = path.metadata().with_context(|| path.display().to_string())?.is_dir();
        let found = if is_folder { list_pictures(path)? } else { vec![path.clone()] };
        ensure!(!found.is_empty(), "{} holds no PNG or JPEG picture", path.display());
        files.extend(found);
    }
    let count = files.len().min(most);
    Ok((0..count).map(|index| files[index * files.len() / count].clone()).collect())
}
