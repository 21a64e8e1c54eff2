//! Batch, layer and local response normalisation, and softmax.

use anyhow::Result;

use super::{floats, taps, weights};
use crate::convert::net::Net;
use crate::graph::{Binary, Lrn, Reduction, Tensor, Unary, batch_norm_affine};
use crate::plan::{Feature, LayerKind, Target, TensorId};

/// `inputs` are data, scale, bias, mean and variance.
pub fn batch_norm(net: &mut Net, inputs: &[TensorId], axis: usize, epsilon: f32) -> Result<TensorId> {
    let parameters = inputs[1..].iter().map(|&x| weights(net, x)).collect::<Result<Vec<_>>>()?;
    let (scale, shift) = batch_norm_affine([0, 1, 2, 3].map(|index| floats(&parameters[index])), epsilon);
    let [scale, shift] = [scale, shift].map(|values| Tensor::f32([values.len()], values));

    let (x, rank) = (inputs[0], net.rank(inputs[0]));
    if axis == 1 && rank == 4 {
        return net.layer(LayerKind::Scale { axis, scale, shift }, &[x]);
    }
    let (scale, shift) = (net.along(&scale, axis, rank)?, net.along(&shift, axis, rank)?);
    scale_and_shift(net, x, scale, shift)
}

fn scale_and_shift(net: &mut Net, x: TensorId, scale: TensorId, shift: TensorId) -> Result<TensorId> {
    let scaled = net.binary(Binary::Mul, x, scale)?;
    net.binary(Binary::Add, scaled, shift)
}

/// `inputs` are data, scale and bias.
pub fn normalize(net: &mut Net, inputs: &[TensorId], axes: &[usize], epsilon: f32) -> Result<TensorId> {
    let (x, shape) = (inputs[0], net.shape(inputs[0]));
    let (scale, bias) = (net.with_rank(inputs[1], shape.len())?, net.with_rank(inputs[2], shape.len())?);
    let first = shape.len() - axes.len();
    if !net.has(Feature::Normalization)
        || axes.iter().all(|&axis| shape[axis] == 1)
        || axes.iter().any(|&axis| axis < first)
    {
        let normal = net.in_fp32(|net| standardize(net, x, axes, epsilon))?;
        return scale_and_shift(net, normal, scale, bias);
    }
    // The layer tells kinds of normalisation apart by the shape of their weights, and knows these two.
    let sizes = |keep: &dyn Fn(usize) -> bool| (0..shape.len()).map(|a| if keep(a) { shape[a] } else { 1 }).collect();
    let (of_layer_norm, of_instance_norm): (Vec<_>, Vec<_>) = (sizes(&|a| a >= first), sizes(&|a| a == 1));
    let given = net.shape(scale);
    let kind = LayerKind::Normalization { axes: axes.to_vec(), epsilon };
    if given == net.shape(bias) && (given == of_layer_norm || (first == 2 && given == of_instance_norm)) {
        return net.layer(kind, &[x, scale, bias]);
    }
    let neutral = if first == 2 { of_instance_norm } else { of_layer_norm };
    let (ones, zeros) = (net.filled(x, &neutral, 1.0)?, net.filled(x, &neutral, 0.0)?);
    let normal = net.layer(kind, &[x, ones, zeros])?;
    scale_and_shift(net, normal, scale, bias)
}

fn standardize(net: &mut Net, x: TensorId, axes: &[usize], epsilon: f32) -> Result<TensorId> {
    let mean = net.reduce(Reduction::Mean, x, axes, true)?;
    let centred = net.binary(Binary::Sub, x, mean)?;
    let squares = net.binary(Binary::Mul, centred, centred)?;
    let variance = net.reduce(Reduction::Mean, squares, axes, true)?;
    let variance = net.with_scalar(Binary::Add, variance, epsilon)?;
    let deviation = net.unary(Unary::Sqrt, variance)?;
    net.binary(Binary::Div, centred, deviation)
}

pub fn local_response(net: &mut Net, x: TensorId, lrn: Lrn) -> Result<TensorId> {
    if net.rank(x) == 4 && Target::takes_lrn(lrn) {
        return net.layer(LayerKind::Lrn(lrn), &[x]);
    }
    let channels = net.shape(x)[1];
    net.in_fp32(|net| {
        let squares = net.binary(Binary::Mul, x, x)?;
        let sums = taps::filter(net, squares, 1, (channels, lrn.size.min(channels)), Reduction::Sum, |channel| {
            let near = channel.saturating_sub((lrn.size - 1) / 2)..channels.min(channel + lrn.size / 2 + 1);
            near.map(|at| (at, lrn.alpha / lrn.size as f32)).collect()
        })?;
        let base = net.with_scalar(Binary::Add, sums, lrn.bias)?;
        let divisor = net.with_scalar(Binary::Pow, base, lrn.beta)?;
        net.binary(Binary::Div, x, divisor)
    })
}

/// The layer wants at least two axes.
pub fn softmax(net: &mut Net, x: TensorId, axis: usize) -> Result<TensorId> {
    // TensorRT-RTX 1.6 can get the softmax of a single value wrong.
    if net.shape(x)[axis] == 1 {
        let zero = net.binary(Binary::Sub, x, x)?;
        return net.with_scalar(Binary::Add, zero, 1.0);
    }
    let matrix = net.with_rank(x, 2)?;
    net.layer(LayerKind::SoftMax { axis: axis + net.rank(matrix) - net.rank(x) }, &[matrix])
}
