//! Gives each of the model's inputs a static shape.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result};

use super::element::Element;
use super::{BYTE_INPUT_KEY, ImportOptions};
use crate::graph::{GraphBuilder, Shape, TensorType, ValueId, given_shape};
use crate::usage_error;

/// An input as a model declares it.
#[derive(Clone)]
pub struct Input {
    pub name: String,
    pub element: Element,
    pub declared: Option<Vec<Dimension>>,
}

#[derive(Clone)]
pub struct Dimension {
    /// Unknown unless above zero.
    pub size: i64,
    /// Ties together the axes that share it.
    pub symbol: String,
}

pub fn declare(inputs: &[Input], graph: &mut GraphBuilder, options: &ImportOptions) -> Result<Vec<ValueId>> {
    if let Some((name, _)) =
        options.input_shapes.iter().find(|(name, _)| inputs.iter().all(|input| input.name != *name))
    {
        let names: Vec<_> = inputs.iter().map(|input| format!("'{}'", input.name.escape_debug())).collect();
        usage_error!("it has no input '{name}'; its inputs are {}", names.join(", "));
    }

    let mut symbols = HashMap::new();
    for input in inputs {
        let sizes = input.declared.iter().flatten().zip(input.given(options).into_iter().flatten());
        symbols.extend(
            sizes.filter(|(axis, _)| is_symbol(&axis.symbol)).map(|(axis, &size)| (axis.symbol.as_str(), size)),
        );
    }
    if inputs.first().is_some_and(|input| input.element == Element::UINT8) {
        graph.metadata_mut().insert(BYTE_INPUT_KEY.to_owned(), true.to_string());
    }
    let declare = |input: &Input| {
        let ty = TensorType::new(input.element.dtype(), input.shape(options, &symbols, &graph.graph().metadata)?);
        graph.input(&input.name, ty).with_context(|| format!("the input '{}'", input.name))
    };
    inputs.iter().map(declare).collect()
}

impl Input {
    /// An input whose unknown sizes are negative.
    pub fn new(name: String, element: Element, sizes: &[i64]) -> Self {
        let declared = sizes.iter().map(|&size| Dimension { size, symbol: String::new() }).collect();
        Self { name, element, declared: Some(declared) }
    }

    /// The shape that the user gave it.
    pub fn given<'a>(&self, options: &'a ImportOptions) -> Option<&'a Shape> {
        given_shape(&options.input_shapes, &self.name)
    }

    fn shape(
        &self,
        options: &ImportOptions,
        symbols: &HashMap<&str, usize>,
        metadata: &BTreeMap<String, String>,
    ) -> Result<Shape> {
        let name = self.name.escape_debug();
        match (self.given(options), self.declared.as_deref()) {
            (Some(given), None) => Ok(given.clone()),
            (Some(given), Some(declared)) => {
                if given.len() != declared.len() {
                    usage_error!(
                        "its input '{name}' has the shape {}, which {given:?} cannot replace",
                        describe(declared)
                    );
                }
                if declared.iter().zip(given).any(|(axis, &size)| fixed(axis).is_some_and(|fixed| fixed != size)) {
                    log::warn!("the input '{name}' was exported as {}, and is run as {given:?}", describe(declared));
                }
                Ok(given.clone())
            }
            (None, Some(declared)) => {
                let size = |(axis, dimension): (usize, &Dimension)| {
                    let known = fixed(dimension).or_else(|| symbols.get(dimension.symbol.as_str()).copied());
                    known.or_else(|| default_size(declared, axis, metadata))
                };
                let sizes: Vec<_> = declared.iter().enumerate().map(size).collect();
                let Some(shape) = sizes.iter().copied().collect() else {
                    let usual = |axis| if axis == 1 && sizes.len() == 4 && sizes[3].is_none() { 3 } else { 640 };
                    let example: Vec<_> =
                        sizes.iter().zip(0..).map(|(size, axis)| size.unwrap_or(usual(axis)).to_string()).collect();
                    let (declared, example) = (describe(declared), example.join("x"));
                    usage_error!(
                        "its input '{name}' has the dynamic shape {declared}: set it, as in --input-shape {name}={example}"
                    );
                };
                Ok(shape)
            }
            (None, None) => {
                usage_error!("its input '{name}' has no shape: set it, as in --input-shape {name}=1x3x640x640")
            }
        }
    }
}

fn fixed(dimension: &Dimension) -> Option<usize> {
    usize::try_from(dimension.size).ok().filter(|&size| size > 0)
}

/// Some exporters write a placeholder for every unknown size, which ties none of them together.
fn is_symbol(name: &str) -> bool {
    !matches!(name, "" | "?" | "None" | "-1")
}

/// A batch of one, and a picture's size and channels as Ultralytics records them.
fn default_size(declared: &[Dimension], axis: usize, metadata: &BTreeMap<String, String>) -> Option<usize> {
    if axis == 0 {
        return Some(1);
    }
    let [_, second, _, last] = declared else { return None };
    let numbers = |key: &str| {
        let list = metadata.get(key)?.trim().trim_matches(['[', ']', '(', ')']).split(',');
        list.map(|number| number.trim().parse().ok().filter(|&size| size > 0)).collect::<Option<Vec<usize>>>()
    };
    let channels = numbers("channels").and_then(|channels| channels.first().copied());
    let sides = numbers("imgsz").filter(|sides| sides.len() <= 2)?;
    let (height, width) = (sides.first().copied(), sides.last().copied());
    let channels_last = fixed(second).is_none() && fixed(last).is_some_and(|size| size <= 4);
    if channels_last { [height, width, channels][axis - 1] } else { [channels, height, width][axis - 1] }
}

fn describe(declared: &[Dimension]) -> String {
    let size = |dimension: &Dimension| match fixed(dimension) {
        Some(size) => size.to_string(),
        None if is_symbol(&dimension.symbol) => dimension.symbol.escape_debug().to_string(),
        None => "?".to_owned(),
    };
    format!("[{}]", declared.iter().map(size).collect::<Vec<_>>().join(", "))
}
