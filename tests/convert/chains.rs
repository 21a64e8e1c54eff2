//! Random chains of operators give the naive reference's results on every target, in both modes and at any batch size.

use jetlens::backend::cpu::evaluate;
use jetlens::convert::{ConvertOptions, convert};
use jetlens::graph::Tensor;
use jetlens::plan::{BatchMode, Plan, Precision, Target, Version};

use crate::generator::{Chain, SAMPLES, chain};
use crate::support::{error, numbers, options, targets};

/// `JETLENS_CHAINS` gives another count, or a range such as `39..40`.
pub fn seeds(count: u64) -> std::ops::Range<u64> {
    let asked = std::env::var("JETLENS_CHAINS").unwrap_or(count.to_string());
    let (first, end) = asked.split_once("..").unwrap_or(("0", &asked));
    let seed = |text: &str| text.parse().expect("JETLENS_CHAINS is a number or a range");
    seed(first)..seed(end)
}

fn describe(seed: u64, chain: &Chain, options: &ConvertOptions) -> String {
    let graph = &chain.graph;
    let nodes = graph.nodes.iter().map(|node| {
        let inputs: Vec<_> = node.inputs.iter().map(|&id| format!("#{} {}", id.0, graph.value(id).ty)).collect();
        format!("\n  {}: {:?} = {:?} of {inputs:?}", node.name, node.outputs, node.op)
    });
    format!("seed {seed}, {options:?}{}", nodes.collect::<String>())
}

pub fn joined(inputs: &[Tensor]) -> Tensor {
    let values: Vec<f32> = inputs.iter().flat_map(|input| input.as_f32().unwrap()).copied().collect();
    Tensor::f32([values.len()], values)
}

/// `expected` is by sample, then by output.
pub fn largest_error(outputs: &[Tensor], expected: &[Vec<Vec<f64>>]) -> f64 {
    let wanted = |output: usize| expected.iter().flat_map(|sample| sample[output].clone()).collect::<Vec<_>>();
    outputs.iter().enumerate().map(|(index, got)| error(&numbers(got), &wanted(index))).fold(0.0, f64::max)
}

/// The largest error of any output, when each run takes as many samples as the plan does.
fn worst_error(chain: &Chain, plan: &Plan) -> f64 {
    let run = |(inputs, expected)| largest_error(&evaluate(plan, &[joined(inputs)]).unwrap(), expected);
    chain.inputs.chunks(plan.batch).zip(chain.expected.chunks(plan.batch)).map(run).fold(0.0, f64::max)
}

#[test]
fn every_target_mode_and_batch_size_agrees_with_the_reference() {
    let (mut converted, mut refused) = (0, 0);
    for seed in seeds(1000) {
        let chain = chain(seed);
        for (target, batch) in targets().flat_map(|target| [(target, 1), (target, SAMPLES)]) {
            let options = ConvertOptions { batch, optimize: seed % 4 > 0, ..options(target) };
            match convert(&chain.graph, &options) {
                Ok(plan) => {
                    converted += 1;
                    let error = worst_error(&chain, &plan);
                    assert!(error < 2e-4, "off by {error}: {}", describe(seed, &chain, &options));
                }
                Err(error) => {
                    refused += 1;
                    let message = format!("{error:#}");
                    let is_limited = target.batch_mode == BatchMode::Implicit || target.version < Version::V8_2;
                    let is_known = message.contains("needs TensorRT") || message.contains("it is constant");
                    // A refusal by the rule checker would mean that a converter wrote what the target lacks.
                    let is_expected = is_limited && is_known && !message.contains(" layer: ");
                    assert!(is_expected, "{message}: {}", describe(seed, &chain, &options));
                }
            }
        }
    }
    assert!(converted > 10 * refused, "{converted} plans and {refused} refusals");
}

#[test]
fn fp16_keeps_to_the_rules_of_weak_and_strong_types() {
    for seed in seeds(1000) {
        let chain = chain(seed);
        for version in [Version::V8_2, Version::V10_3, Version::V11] {
            let options = ConvertOptions {
                precision: Precision::Fp16,
                fp16_inputs: seed % 2 == 0,
                fp16_outputs: seed % 3 == 0,
                ..options(Target { version, batch_mode: BatchMode::Explicit })
            };
            let plan = convert(&chain.graph, &options);
            let plan = plan.unwrap_or_else(|error| panic!("{error:#}: {}", describe(seed, &chain, &options)));
            let error = worst_error(&chain, &plan);
            assert!(error < 3e-2, "off by {error}: {}", describe(seed, &chain, &options));
        }
    }
}
