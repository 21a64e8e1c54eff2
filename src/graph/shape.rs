//! Arithmetic on shapes. It takes numbers from untrusted files, so none of it can overflow.

use anyhow::{Context, Result, ensure};

use super::{Shape, Window};
use crate::limits::{MAX_RANK, MAX_TENSOR_ELEMENTS};

/// The shape to which both broadcast, as in NumPy.
pub fn broadcast(a: &[usize], b: &[usize]) -> Option<Shape> {
    let rank = a.len().max(b.len());
    let size = |shape: &[usize], axis: usize| (axis + shape.len()).checked_sub(rank).map_or(1, |axis| shape[axis]);
    (0..rank)
        .map(|axis| match (size(a, axis), size(b, axis)) {
            (1, size) | (size, 1) => Some(size),
            (a, b) => (a == b).then_some(a),
        })
        .collect()
}

/// The number of elements of a shape that is within the limits.
pub fn checked_elements(shape: &[usize]) -> Result<usize> {
    ensure!(shape.len() <= MAX_RANK, "a tensor has {} axes, and the limit is {MAX_RANK}", shape.len());
    // An axis of size zero must not hide the others, which later arithmetic multiplies.
    let volume = shape.iter().fold(1usize, |volume, &size| volume.saturating_mul(size.max(1)));
    ensure!(volume <= MAX_TENSOR_ELEMENTS, "the shape {shape:?} exceeds the limit of {MAX_TENSOR_ELEMENTS} elements");
    Ok(shape.iter().product())
}

/// The shape that the user gave an input. Of several, the last counts.
pub fn given_shape<'a>(shapes: &'a [(String, Shape)], input: &str) -> Option<&'a Shape> {
    shapes.iter().rfind(|(name, _)| name == input).map(|(_, shape)| shape)
}

/// An axis that counts from the end if it is negative.
pub fn resolve_axis(axis: i64, rank: usize) -> Result<usize> {
    let resolved = if axis < 0 { axis + rank as i64 } else { axis };
    let in_range = usize::try_from(resolved).ok().filter(|&axis| axis < rank);
    in_range.with_context(|| format!("a tensor with {rank} axes has no axis {axis}"))
}

impl Window {
    /// A window with unit strides, no dilation and no padding.
    pub fn new(size: impl Into<Vec<usize>>) -> Self {
        let size = size.into();
        let all = |value| vec![value; size.len()];
        Self { stride: all(1), dilation: all(1), pad_before: all(0), pad_after: all(0), size }
    }

    /// How many input elements the dilated window spans.
    pub fn extent(&self, axis: usize) -> Option<usize> {
        self.size[axis].checked_sub(1)?.checked_mul(self.dilation[axis])?.checked_add(1)
    }

    /// How many whole windows fit into the padded input; `None` if there is no room for one.
    pub fn output_size(&self, axis: usize, input: usize) -> Option<usize> {
        let room = self.padded(axis, input)?.checked_sub(self.extent(axis)?)?;
        Some(room.checked_div(self.stride[axis])? + 1)
    }

    /// As [`Self::output_size`], with a last window that overhangs if it starts before the trailing padding.
    pub fn ceil_output_size(&self, axis: usize, input: usize) -> Option<usize> {
        let stride = self.stride[axis];
        let room = self.padded(axis, input)?.checked_add(stride.checked_sub(1)?)?.checked_sub(self.extent(axis)?)?;
        let last = room / stride;
        Some(last + usize::from(last * stride < input + self.pad_before[axis]))
    }

    /// The output size of a transposed convolution; `None` if the padding leaves nothing.
    pub fn transposed_output_size(&self, axis: usize, input: usize, output_padding: usize) -> Option<usize> {
        let spread = input.checked_sub(1)?.checked_mul(self.stride[axis])?;
        let full = spread.checked_add(self.extent(axis)?)?.checked_add(output_padding)?;
        full.checked_sub(self.pad_before[axis])?.checked_sub(self.pad_after[axis]).filter(|&size| size > 0)
    }

    fn padded(&self, axis: usize, input: usize) -> Option<usize> {
        input.checked_add(self.pad_before[axis])?.checked_add(self.pad_after[axis])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn broadcasts_as_numpy_does() {
        assert_eq!(broadcast(&[2, 1, 4], &[3, 1]), Some(vec![2, 3, 4]));
        assert_eq!(broadcast(&[], &[0]), Some(vec![0]));
        assert_eq!(broadcast(&[2, 3], &[2]), None);
    }

    #[test]
    fn counts_windows() {
        let window = Window { stride: vec![2], ..Window::new([3]) };
        assert_eq!([2, 5, 6].map(|input| window.output_size(0, input)), [None, Some(2), Some(2)]);
        assert_eq!([1, 2, 5, 6].map(|input| window.ceil_output_size(0, input)), [None, Some(1), Some(2), Some(3)]);
        assert_eq!(window.transposed_output_size(0, 3, 1), Some(8));
        let sparse = Window { stride: vec![2], ..Window::new([1]) };
        assert_eq!(sparse.ceil_output_size(0, 2), Some(1));
    }

    #[test]
    fn refuses_absurd_shapes() {
        assert!(checked_elements(&[usize::MAX, usize::MAX, 0]).is_err());
        assert!(checked_elements(&[1; MAX_RANK + 1]).is_err());
        assert_eq!(checked_elements(&[3, 0]).unwrap(), 0);
    }
}
