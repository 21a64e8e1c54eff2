#!/usr/bin/env python3
"""Times one Python peer, from 1080p NV12 frames in pinned memory to JSON. compare.py calls it."""

import argparse
import importlib
import json
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

WIDTH, HEIGHT, SIDE = 1920, 1080, 640
SCALE = WIDTH / SIDE
TOP = (SIDE - round(HEIGHT / SCALE)) // 2
SCORE, IOU = 0.25, 0.45

Pipeline = Callable[[torch.Tensor], str]

PREPROCESS = f"""
__device__ float3 pixel(const unsigned char* nv12, int x, int y) {{
    const unsigned char* chroma = nv12 + {WIDTH} * ({HEIGHT} + y / 2) + (x & ~1);
    float l = 1.164f * (nv12[y * {WIDTH} + x] - 16), u = chroma[0] - 128, v = chroma[1] - 128;
    return make_float3(l + 1.596f * v, l - 0.392f * u - 0.813f * v, l + 2.017f * u);
}}
extern "C" __global__ void preprocess(const unsigned char* nv12, float* input) {{
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y, at = y * {SIDE} + x;
    // At a scale of three, bilinear sampling lands on whole pixels.
    bool padding = y < {TOP} || y >= {SIDE - TOP};
    float3 rgb = padding ? make_float3(114, 114, 114) : pixel(nv12, 3 * x + 1, 3 * (y - {TOP}) + 1);
    input[at] = __saturatef(rgb.x / 255);
    input[at + {SIDE * SIDE}] = __saturatef(rgb.y / 255);
    input[at + {2 * SIDE * SIDE}] = __saturatef(rgb.z / 255);
}}
"""


def to_json(rows: list[list[float]]) -> str:
    return json.dumps({"objects": [{"class_id": int(row[5]), "score": row[4], "box": row[:4]} for row in rows]})


class Engine:
    """A plan with a buffer of random values at each of its FP32 ports. It reuses the kernels that `twin` compiled."""

    def __init__(self, plan: Path, twin: "Engine | None" = None) -> None:
        trt = importlib.import_module("tensorrt_rtx_bindings")
        self.runtime = trt.Runtime(trt.Logger(trt.Logger.ERROR))
        self.engine = self.runtime.deserialize_cuda_engine(plan.read_bytes())
        self.config = self.engine.create_runtime_config()
        self.cache: Any = twin.cache if twin else self.config.create_runtime_cache()
        self.config.set_runtime_cache(self.cache)
        self.context = self.engine.create_execution_context(self.config)
        names = [self.engine.get_tensor_name(index) for index in range(self.engine.num_io_tensors)]
        self.ports = [torch.rand(tuple(self.context.get_tensor_shape(name)), device="cuda") for name in names]
        for name, buffer in zip(names, self.ports, strict=True):
            self.context.set_tensor_address(name, buffer.data_ptr())

    def enqueue(self) -> None:
        if not self.context.execute_async_v3(torch.cuda.current_stream().cuda_stream):
            sys.exit("TensorRT did not run the engine")


def capture(enqueue: Callable[[], Any]) -> tuple[torch.cuda.CUDAGraph, Any]:
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        enqueue()
    stream.synchronize()
    with torch.cuda.graph(graph, stream=stream):
        return graph, enqueue()


def ultralytics(engine: Path) -> Pipeline:
    """`predict`, after OpenCV's colour conversion."""
    bindings: Any = importlib.import_module("tensorrt_rtx_bindings")
    bindings.__version__ = "10.13.0"
    sys.modules["tensorrt"] = bindings
    cv2, model = importlib.import_module("cv2"), importlib.import_module("ultralytics").YOLO(engine, task="detect")

    def run(frame: torch.Tensor) -> str:
        picture = cv2.cvtColor(frame.numpy(), cv2.COLOR_YUV2BGR_NV12)
        return to_json(model.predict(picture, conf=SCORE, iou=IOU, verbose=False)[0].boxes.data.tolist())

    return run


def tuned(plan: Path) -> Pipeline:
    """An upload, then one kernel, the engine and the scoring in a CUDA graph, then torchvision's NMS."""
    cupy, ops = map(importlib.import_module, ("cupy", "torchvision.ops"))
    engine = Engine(plan)
    tensor, output = engine.ports
    nv12 = torch.zeros((HEIGHT * 3 // 2, WIDTH), dtype=torch.uint8, device="cuda")
    kernel, end_to_end = cupy.RawKernel(PREPROCESS, "preprocess"), output.shape[2] == 6

    def enqueue() -> torch.Tensor:
        with cupy.cuda.ExternalStream(torch.cuda.current_stream().cuda_stream):
            kernel((SIDE // 128, SIDE), (128,), (np.uint64(nv12.data_ptr()), np.uint64(tensor.data_ptr())))
        engine.enqueue()
        if end_to_end:
            return output[0]
        (scores, classes), centre, half = output[0, 4:].max(dim=0), output[0, :2], output[0, 2:4] / 2
        return torch.cat((centre - half, centre + half, scores[None], classes[None].float())).T

    graph, rows = capture(enqueue)

    def run(frame: torch.Tensor, _alive: object = enqueue) -> str:
        nv12.copy_(frame, non_blocking=True)
        graph.replay()
        kept = rows[rows[:, 4] > SCORE]
        if not end_to_end:
            kept = kept[ops.batched_nms(kept[:, :4], kept[:, 4], kept[:, 5], IOU)]
        found = kept.cpu().numpy()
        found[:, :4] = ((found[:, :4] - (0, TOP, 0, TOP)) * SCALE).clip(0, (WIDTH, HEIGHT, WIDTH, HEIGHT))
        return to_json(found.tolist())

    return run


def play(pipeline: Pipeline, frames: list[torch.Tensor], count: int, interval_s: float) -> dict[str, float]:
    latencies, began, cpu_began = [], time.perf_counter(), time.process_time()
    for index in range(count):
        if interval_s:
            time.sleep(max(0.0, began + index * interval_s - time.perf_counter()))
        start = time.perf_counter()
        pipeline(frames[index % len(frames)])
        latencies.append(1e3 * (time.perf_counter() - start))
    cpu_ms = 1e3 * (time.process_time() - cpu_began) / count
    p50, p99 = np.percentile(latencies, (50, 99))
    return {"p50_ms": p50, "p99_ms": p99, "cpu_ms_per_frame": cpu_ms}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=["ultralytics", "tuned"])
    parser.add_argument("engine", type=Path)
    parser.add_argument("frames", type=Path, help="a .npy file of NV12 frames")
    parser.add_argument("--count", type=int, required=True)
    parser.add_argument("--live", type=int, required=True, metavar="SECONDS")
    options = parser.parse_args()

    frames = [torch.from_numpy(frame).pin_memory() for frame in np.load(options.frames)]
    pipeline = (ultralytics if options.peer == "ultralytics" else tuned)(options.engine)
    pipeline(frames[0])
    first_result_at = time.time()
    play(pipeline, frames, 100, 0)
    figures = {
        "results": [json.loads(pipeline(frame)) for frame in frames],
        "first_result_at": first_result_at,
        "one_at_a_time": play(pipeline, frames, options.count, 0),
        "live": play(pipeline, frames, 30 * options.live, 1 / 30),
        "resident_mib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
