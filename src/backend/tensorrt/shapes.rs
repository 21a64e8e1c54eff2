//! Settles the shapes and the batch of an engine that someone else built.

use anyhow::{Result, bail, ensure};

use super::bridge::ffi;
use super::lower::sizes;
use super::network::data_type;
use crate::graph::{DType, Shape, given_shape};
use crate::usage_error;

/// What to make of a prebuilt engine's free sizes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pinning<'a> {
    /// By the input's name. Others take the shape that the engine was tuned for.
    pub input_shapes: &'a [(String, Shape)],
    /// The samples wanted in one run, if the first axis is to be taken as the batch.
    pub batch: Option<usize>,
}

impl Pinning<'_> {
    pub(super) fn check_names(&self, ports: &[ffi::Port]) -> Result<()> {
        let inputs: Vec<_> = ports.iter().filter(|port| port.is_input).map(|port| port.name.as_str()).collect();
        match self.input_shapes.iter().find(|(name, _)| !inputs.contains(&name.as_str())) {
            Some((name, _)) => usage_error!("the engine has no input `{name}`; it has `{}`", inputs.join("`, `")),
            None => Ok(()),
        }
    }

    /// The shape to give an input, within its profile.
    pub(super) fn shape_for(&self, port: &ffi::Port) -> Result<Vec<i64>> {
        let or_fixed = |shape: &Vec<i64>| if shape.is_empty() { port.shape.clone() } else { shape.clone() };
        let [smallest, usual, largest] = [&port.smallest, &port.usual, &port.largest].map(or_fixed);
        let given = given_shape(self.input_shapes, &port.name);
        let mut shape = given.map_or(usual, |shape| sizes(shape));
        if let (Some(batch), [first, ..], [least, ..], [most, ..]) = (self.batch, &mut shape[..], &*smallest, &*largest)
        {
            *first = (batch as i64).min(*most).max(*least);
        }
        let within = |axis: usize| (smallest[axis]..=largest[axis]).contains(&shape[axis]);
        if shape.len() != smallest.len() || !(0..shape.len()).all(within) {
            let range = if smallest == largest { String::new() } else { format!(" to {largest:?}") };
            usage_error!("the engine's input `{}` takes {smallest:?}{range}, not {shape:?}", port.name);
        }
        Ok(shape)
    }
}

pub(super) fn dtype_of(port: &ffi::Port) -> Result<DType> {
    ensure!(port.is_plain, "`{}` is not a row-major tensor in GPU memory: build the engine with linear I/O", port.name);
    let known = [DType::F32, DType::F16, DType::I32, DType::I8, DType::Bool];
    match known.into_iter().find(|&dtype| data_type(dtype) == port.dtype) {
        Some(dtype) => Ok(dtype),
        None => bail!("`{}` is not FP32, FP16, INT32, INT8 or Boolean: give jetlens the model instead", port.name),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dynamic() -> ffi::Port {
        let (smallest, usual, largest) = (vec![1, 3, 32, 32], vec![2, 3, 64, 64], vec![4, 3, 96, 96]);
        ffi::Port { name: "x".into(), shape: vec![-1, 3, -1, -1], smallest, usual, largest, ..Default::default() }
    }

    #[test]
    fn free_sizes_are_the_usual_ones_and_the_batch_stays_within_the_profile() {
        let pin = |batch| Pinning { input_shapes: &[], batch }.shape_for(&dynamic()).unwrap();
        assert_eq!(pin(None), [2, 3, 64, 64]);
        assert_eq!(pin(Some(1)), [1, 3, 64, 64]);
        assert_eq!(pin(Some(9)), [4, 3, 64, 64]);
    }

    #[test]
    fn a_shape_outside_the_profile_is_refused_with_the_range() {
        let pin = |shape: &[usize]| {
            Pinning { input_shapes: &[("x".into(), shape.to_vec())], batch: None }.shape_for(&dynamic())
        };
        assert_eq!(pin(&[1, 3, 96, 32]).unwrap(), [1, 3, 96, 32]);
        assert!(pin(&[1, 3, 128, 32]).unwrap_err().to_string().contains("[1, 3, 32, 32] to [4, 3, 96, 96]"));
        assert!(pin(&[1, 3]).is_err());
    }
}
