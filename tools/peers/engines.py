#!/usr/bin/env python3
"""Times the FP16 engine of jetlens's converters against that of NVIDIA's ONNX parser, each alone as a CUDA graph.

Both have the model's own inputs and outputs, and take turns in one process. Each is loaded several times, since two
loads of one plan differ by a few percent. Neither's results are checked. It needs what compare.py needs.
"""

import argparse
import multiprocessing
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from threading import Barrier, Lock

import numpy as np
import torch
from compare import PARSER_PLAN, output_of
from pipelines import Engine, capture

LOADS, ROUNDS, LAUNCHES = 8, 5, 10


def milliseconds(graph: torch.cuda.CUDAGraph) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    for _ in range(LAUNCHES):
        graph.replay()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / LAUNCHES


def row(binary: Path, model: Path, all_built: Barrier, gpu: Lock) -> str:
    try:
        with tempfile.TemporaryDirectory() as scratch:
            ours, theirs = Path(scratch) / "ours.plan", Path(scratch) / "theirs.plan"
            build = (binary, "build", model, "--precision", "fp16", "--state-dir", scratch, "--output", ours)
            output_of("env", "CUDA_VISIBLE_DEVICES=", *build)
            output_of(sys.executable, PARSER_PLAN, model, theirs, "--fp16")
            engines = [Engine(ours), Engine(theirs)]
            for _ in range(LOADS - 1):
                engines += [Engine(ours, engines[0]), Engine(theirs, engines[1])]
            graphs = [capture(engine.enqueue)[0] for engine in engines]
    except SystemExit as error:
        return f"| {model} | {' '.join(str(error).split())[-300:]} | | |"
    finally:
        all_built.wait()
    with gpu:
        loads = np.median([[milliseconds(graph) for graph in graphs] for _ in range(ROUNDS)], axis=0).reshape(-1, 2)
    cells = [f"{times.mean():.4f} ± {times.std():.4f}" for times in loads.T]
    return f"| {model} | {cells[0]} | {cells[1]} | {loads[:, 0].mean() / loads[:, 1].mean():.3f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", type=Path, nargs="+", metavar="MODEL.onnx")
    parser.add_argument("--binary", type=Path, default=Path("target/release/jetlens"))
    options = parser.parse_args()
    count, spawn = len(options.models), multiprocessing.get_context("spawn")
    print("| Model | jetlens, ms | NVIDIA's parser, ms | Ratio |\n|---|---|---|---|")
    with spawn.Manager() as manager, ProcessPoolExecutor(count, spawn) as pool:
        all_built, gpu = manager.Barrier(count), manager.Lock()
        for job in [pool.submit(row, options.binary, model, all_built, gpu) for model in options.models]:
            print(job.result())


if __name__ == "__main__":
    main()
