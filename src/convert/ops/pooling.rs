//! Maximum and average pooling.

use anyhow::Result;

use super::convolution::with_two_axes;
use super::{movement, taps};
use crate::convert::net::Net;
use crate::graph::{Binary, Border, Pooling, Reduction, Tensor, Window};
use crate::plan::{Feature, LayerKind, Target, TensorId};

/// `shape` is the output's, which tells whether a last window overhangs the padding.
pub fn pool(net: &mut Net, x: TensorId, pooling: Pooling, window: &Window, shape: &[usize]) -> Result<TensorId> {
    let first = shape.len() - window.size.len();
    let (inputs, outputs) = (&net.shape(x)[first..], &shape[first..]);
    let axes: Vec<_> = (0..inputs.len()).map(|axis| Axis::new(window, axis, inputs[axis], outputs[axis])).collect();

    let fits_layer = first == 2 && axes.len() <= 3 && axes.iter().all(Axis::fits_layer) && net.dtype(x).is_float();
    let is_small = window.size.iter().product::<usize>() < Target::WINDOW_VOLUME_LIMIT;
    if axes.iter().all(Axis::is_whole) {
        let reduction = if pooling == Pooling::Max { Reduction::Max } else { Reduction::Mean };
        net.reduce(reduction, x, &(first..shape.len()).collect::<Vec<_>>(), true)
    } else if fits_layer && is_small {
        with_layer(net, x, pooling, &axes)
    } else {
        // A maximum or a mean over a box can be taken one axis at a time.
        axes.iter().enumerate().try_fold(x, |x, (index, axis)| {
            if !fits_layer {
                return axis.filter(net, x, first + index, pooling);
            }
            let mut alone: Vec<_> = net.shape(x)[first..].iter().map(|&size| Axis::untouched(size)).collect();
            alone[index] = *axis;
            with_layer(net, x, pooling, &alone)
        })
    }
}

fn with_layer(net: &mut Net, mut x: TensorId, mut pooling: Pooling, axes: &[Axis]) -> Result<TensorId> {
    let each = |part: fn(&Axis) -> usize| axes.iter().map(part).collect::<Vec<_>>();
    let mut window = Window {
        size: each(|axis| axis.size),
        stride: each(|axis| axis.stride),
        dilation: vec![1; axes.len()],
        pad_before: each(|axis| axis.before),
        pad_after: each(|axis| axis.after + axis.overhang()),
    };
    // TensorRT's own divisor is relied on only where the padding is even. Else it is the window's size, corrected.
    let mut corrections = vec![1.0];
    let is_even = axes.iter().all(|axis| axis.before == axis.after && axis.overhang() == 0);
    let is_padded = axes.iter().any(|axis| axis.before > 0);
    let can_exclude = net.has(Feature::ExclusiveAverage) && !net.for_dla;
    if let Pooling::Average { count_padding } = pooling
        && (!is_even || (is_padded && !count_padding && !can_exclude))
    {
        let take = |sizes: &mut Vec<usize>| [vec![0, 0], std::mem::replace(sizes, vec![0; axes.len()])].concat();
        x = movement::pad(net, x, &take(&mut window.pad_before), &take(&mut window.pad_after), Border::Constant(0.0))?;
        pooling = Pooling::Average { count_padding: true };
        net.reserve(&each(|axis| axis.output))?;
        for axis in axes {
            let row =
                |outer: f32| (0..axis.output).map(move |at| outer * axis.size as f32 / axis.divisor(at, count_padding));
            corrections = corrections.into_iter().flat_map(row).collect();
        }
    }
    let shape = [&net.shape(x)[..2], &each(|axis| axis.output)].concat();
    let (x, window) = with_two_axes(net, x, &window)?;
    let pooled = net.layer(LayerKind::Pooling { pooling, window }, &[x])?;
    let pooled = net.reshape(pooled, &shape)?;
    if corrections.iter().all(|&factor| factor == 1.0) {
        return Ok(pooled);
    }
    let corrections = net.constant(Tensor::f32(&shape[2..], corrections))?;
    net.binary(Binary::Mul, pooled, corrections)
}

/// One axis of a window, with the sizes of the input and the output.
#[derive(Clone, Copy)]
struct Axis {
    input: usize,
    output: usize,
    size: usize,
    stride: usize,
    dilation: usize,
    before: usize,
    after: usize,
}

impl Axis {
    fn new(window: &Window, axis: usize, input: usize, output: usize) -> Self {
        let (size, stride, dilation) = (window.size[axis], window.stride[axis], window.dilation[axis]);
        let before = window.pad_before[axis];
        let mut this = Self { input, output, size, stride, dilation, before, after: window.pad_after[axis] };
        // Padding that only a dropped last window would reach must go, or TensorRT would keep that window.
        if this.before + this.input + this.after >= this.reach() + stride {
            this.after = this.reach().saturating_sub(before + input);
        }
        this
    }

    fn untouched(input: usize) -> Self {
        Self { input, output: input, size: 1, stride: 1, dilation: 1, before: 0, after: 0 }
    }

    /// Where the last window ends, from the start of the padding.
    fn reach(&self) -> usize {
        (self.output - 1) * self.stride + (self.size - 1) * self.dilation + 1
    }

    fn overhang(&self) -> usize {
        self.reach().saturating_sub(self.before + self.input + self.after)
    }

    fn is_whole(&self) -> bool {
        self.size == self.input && self.output == 1 && self.dilation == 1 && self.before == 0
    }

    fn fits_layer(&self) -> bool {
        let padding = self.before.max(self.after + self.overhang());
        self.dilation == 1 && padding < self.size && self.size < Target::WINDOW_VOLUME_LIMIT
    }

    /// The positions that a window covers, from the start of the padding.
    fn covered(&self, window: usize) -> impl Iterator<Item = usize> {
        (window * self.stride..).step_by(self.dilation).take(self.size)
    }

    fn inside(&self, window: usize) -> impl Iterator<Item = usize> {
        self.covered(window).filter_map(|at| at.checked_sub(self.before)).filter(|&at| at < self.input)
    }

    fn divisor(&self, window: usize, count_padding: bool) -> f32 {
        let padded = self.covered(window).filter(|&at| at < self.before + self.input + self.after);
        (if count_padding { padded.count() } else { self.inside(window).count() }) as f32
    }

    fn filter(&self, net: &mut Net, x: TensorId, axis: usize, pooling: Pooling) -> Result<TensorId> {
        let reduction = if pooling == Pooling::Max { Reduction::Max } else { Reduction::Sum };
        taps::filter(net, x, axis, (self.output, self.size), reduction, |window| {
            let Pooling::Average { count_padding } = pooling else {
                return self.inside(window).map(|at| (at, 1.0)).collect();
            };
            let weight = 1.0 / self.divisor(window, count_padding);
            let taps: Vec<_> = self.inside(window).map(|at| (at, weight)).collect();
            if taps.is_empty() && count_padding { vec![(0, 0.0)] } else { taps }
        })
    }
}
