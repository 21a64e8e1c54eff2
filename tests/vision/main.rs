//! Preprocessing and decoding, on the CPU and as kernels.

#[path = "../common/mod.rs"]
mod common;
mod cut;
mod decoders;
mod frames;
mod kernels;
mod preprocess;

use jetlens::config::DecodeOptions;
use jetlens::graph::{DType, Port, Signature, TensorType};
use jetlens::vision::{Interpolation, Resize, Vision};

/// A model with FP32 ports.
fn signature(input: &[usize], outputs: &[(&str, &[usize])], metadata: &[(&str, &str)]) -> Signature {
    let port = |&(name, shape): &(&str, &[usize])| Port { name: name.into(), ty: TensorType::new(DType::F32, shape) };
    Signature {
        inputs: vec![port(&("images", input))],
        outputs: outputs.iter().map(port).collect(),
        metadata: metadata.iter().map(|&(key, value)| (key.into(), value.into())).collect(),
    }
}

/// A classifier that takes RGB levels as they are.
fn plain_vision(input: &[usize], resize: Resize) -> Vision {
    resizing(input, (resize, 1.0), Interpolation::OpencvBilinear)
}

fn resizing(input: &[usize], (resize, crop): (Resize, f32), interpolation: Interpolation) -> Vision {
    let options = DecodeOptions {
        resize: Some(resize),
        crop: Some(crop),
        interpolation: Some(interpolation),
        mean: vec![0.0],
        std: vec![1.0],
        ..DecodeOptions::default()
    };
    Vision::new(&signature(input, &[("logits", &[1, 10])], &[]), &options).unwrap()
}

/// Seeded values between 0 and 1.
fn noise(seed: u64) -> impl Iterator<Item = f32> {
    let mut bytes = blake3::Hasher::new().update(&seed.to_le_bytes()).finalize_xof();
    std::iter::repeat_with(move || {
        let mut word = [0; 4];
        bytes.fill(&mut word);
        (u32::from_le_bytes(word) >> 8) as f32 / (1 << 24) as f32
    })
}
