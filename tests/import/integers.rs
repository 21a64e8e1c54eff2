//! 64-bit integers are exact or refused.

use jetlens::convert::{ConvertOptions, convert};
use jetlens::graph::Tensor;
use jetlens::plan::Version;

use crate::model::*;

/// Slices `x` from 1 to `end`, which the nodes compute.
fn sliced(nodes: &str) -> Model {
    let model = on_vector(4).list("one", &[1]).list("zero", &[0]).list("most", &[i64::MAX]).list("big", &[1 << 20]);
    model.list("bounds", &[i64::MIN, i64::MAX, 3]).nodes(nodes).nodes("size = Shape x; y = Slice x one end")
}

#[test]
fn sentinels_survive_shape_arithmetic() {
    let ways = [
        "end = Identity most",
        "end = Gather bounds one",
        "a = Unsqueeze most zero; end = Reshape a one",
        "end = Min most size",
        "a = Mul most one; end = Sub a one",
        "negative = Less most zero; wrapped = Add most size; end = Where negative wrapped most",
        "end = Mul big big",
        "none = Slice size zero zero; product = ReduceProd none; end = Mul product most",
    ];
    for nodes in ways {
        assert_eq!(sliced(nodes).run(&[1.0, 2.0, 3.0, 4.0]), [2.0, 3.0, 4.0], "{nodes}");
    }
}

#[test]
fn arithmetic_beyond_32_bits_is_exact() {
    let ways = ["a = Sub most one; b = Sub most a; end = Add b one", "a = Mul big big; b = Add a a; end = Div b a"];
    for nodes in ways {
        assert_eq!(sliced(nodes).run(&[1.0, 2.0, 3.0, 4.0]), [2.0], "{nodes}");
    }
}

#[test]
fn what_32_bits_cannot_hold_is_refused() {
    let on_integers = Model::new(18).input("x", INT64, &[1]).list("most", &[i64::MAX]).outputs("y");
    on_integers.clone().nodes("y = Add x most").assert_refused("does not fit into a 32-bit integer");
    on_integers.nodes("y = Identity most").assert_refused("does not fit into a 32-bit integer");
    sliced("end = ReduceProd pair").list("pair", &[1 << 16, 1 << 16]).assert_refused("does not fit into a 32-bit");
    sliced("end = Div one zero").assert_refused("divides an integer by zero");
}

#[test]
fn a_class_map_in_bytes_converts_for_tensorrt_7() {
    let model = on_vector(4).nodes("class = ArgMax x").node(node("y = Cast class").with("to", int(UINT8)));
    let options = ConvertOptions { version: Version::V7_1, ..ConvertOptions::default() };
    let plan = convert(&model.import(), &options).unwrap();
    let outputs = jetlens::backend::cpu::evaluate(&plan, &[Tensor::f32([4], [1.0, 2.0, 9.0, 4.0])]).unwrap();
    assert_eq!(outputs[0].as_i32().unwrap(), [2]);
}
