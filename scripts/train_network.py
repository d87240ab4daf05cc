"""Train the network for nuclei, cells or micronuclei, and write its weights into the package.

Run `python -m scripts.train_network nuclei` with PyTorch installed, which learns from scratch in a
third of the time that `segmentation.network.learning` takes. One core needs about half an hour.
The shipped weights for nuclei took their first 52,000 steps on more heavily varied fields.
Those for micronuclei took their first 7,000 with larger drawn ones, and without chromocentres.
"""

import argparse
import time
from collections import deque
from collections.abc import Iterator
from itertools import pairwise, product
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

from benchmarks.harness import data_folder
from napari_cellpheno.segmentation.filters2d import Image
from napari_cellpheno.segmentation.network.gradients import FLOW_WEIGHT, TOUCHING_WEIGHT
from napari_cellpheno.segmentation.network.learning import (
    WEIGHT_DECAY,
    WIDTHS,
    as_crop,
    learning_rate,
    mirrored,
)
from scripts.training.cell_fields import CellFields
from scripts.training.micronuclei_fields import MicronucleiFields
from scripts.training.nuclei_fields import NucleiFields

PACKAGE = Path(__file__).parents[1] / "src/napari_cellpheno/segmentation"
FIELDS = {"nuclei": NucleiFields, "cells": CellFields, "micronuclei": MicronucleiFields}
STEPS = {"nuclei": 80_000, "cells": 42_000, "micronuclei": 18_000}
BATCH, LEARNING_RATE = 6, 4e-3
POOL = 24_000  # crops are used again, as they are slow to make; fewer would be learnt by heart


def layer(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, size, stride, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs, momentum=0.01), nn.ReLU(inplace=True))


class UNet(nn.Module):
    """The layers of `segmentation.network.unet`, with batch normalisation."""

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            [layer(2, WIDTHS[0], 4, 2), *(layer(a, b, 3, 2) for a, b in pairwise(WIDTHS))]
        )
        self.encode = nn.ModuleList(layer(width, width) for width in WIDTHS)
        self.up = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(WIDTHS))
        self.decode = nn.ModuleList(layer(width, width) for width in WIDTHS[:-1])
        self.head = nn.Conv2d(WIDTHS[0], 4 * 4, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for down, encode in zip(self.down, self.encode, strict=True):
            x = encode(down(x))
            skips.append(x)
        for level in reversed(range(len(self.up))):
            x = functional.interpolate(self.up[level](x), scale_factor=2)
            x = self.decode[level](x + skips[level])
        return functional.pixel_shuffle(self.head(x), 2)

    def arrays(self) -> dict[str, Image]:
        """The weights, with each batch normalisation folded into its convolution."""
        self.eval()
        layers = {"head": self.head}
        for part in ("down", "encode", "up", "decode"):
            for level, one in enumerate(getattr(self, part)):
                layers[f"{part}{level}"] = one if part == "up" else fuse_conv_bn_eval(*one[:2])
        return {
            f"{name}.{kind}": values.detach().contiguous().numpy()
            for name, one in layers.items()
            for kind, values in one.named_parameters()
        }


class Muon(torch.optim.Optimizer):
    """Momentum with orthogonal updates (Jordan et al. 2024), which needs fewer steps than Adam.

    PyTorch's own takes no convolutions.
    """

    def __init__(self, filters: list[Tensor]) -> None:
        super().__init__(filters, {"lr": 0})

    @torch.no_grad()
    def step(self) -> None:
        [group] = self.param_groups
        for weight in group["params"]:
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            x = weight.grad.lerp(momentum.lerp_(weight.grad, 0.08), 0.92).flatten(1)
            x = x / (x.norm() + 1e-12)
            for _ in range(5):  # Newton-Schulz steps bring every singular value near 1
                gram = x @ x.T
                x = torch.addmm(
                    x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445
                )
            weight.mul_(1 - group["lr"] * WEIGHT_DECAY)
            weight.sub_(x.view(weight.shape), alpha=0.2 * x.shape[1] ** 0.5 * group["lr"])


def crops(rng: Generator, fields: NucleiFields | CellFields | MicronucleiFields) -> Iterator[Image]:
    """The crops of one new field."""
    (inputs, truth, cover), side = fields.example(rng), fields.crop
    starts = (np.linspace(0, max(n - side, 0), max(round(n / side), 1)) for n in truth.shape)
    for top, left in product(*starts):
        # A field whose sides do not suit the network is filled up with zeros.
        height, width = side - rng.integers(16, size=2) * (rng.random() < 0.2)
        box = np.s_[int(top) : int(top) + height, int(left) : int(left) + width]
        yield as_crop(inputs[:, *box], truth[box], cover[box], side).astype(np.float16)


def loss(predicted: Tensor, targets: Tensor, known: Tensor) -> Tensor:
    entropy = functional.binary_cross_entropy_with_logits
    foreground = entropy(predicted[:, 0], targets[:, 0], known)
    touching = entropy(predicted[:, 3], targets[:, 3], known)
    inside = known * (targets[:, 1:3] != 0).any(dim=1)
    flow = ((predicted[:, 1:3] - targets[:, 1:3]).square().sum(dim=1) * inside).mean()
    return foreground + FLOW_WEIGHT * flow + TOUCHING_WEIGHT * touching


def train(objects: str, steps: int, checkpoint: Path, weights: Path) -> None:
    """Train for so many steps, going on from the checkpoint if there is one."""
    network = UNet().to(memory_format=torch.channels_last)
    hidden = {one[0].weight: None for one in network.modules() if isinstance(one, nn.Sequential)}
    others = [values for values in network.parameters() if values not in hidden]
    optimisers = Muon(list(hidden)), torch.optim.AdamW(others, fused=True)
    fields = FIELDS[objects](data_folder())
    pool: deque[Image] = deque(maxlen=POOL)
    done = 0
    if checkpoint.exists():
        *states, done = torch.load(checkpoint)
        for part, state in zip((network, *optimisers), states, strict=True):
            part.load_state_dict(state)
    rng = np.random.default_rng(done)
    while len(pool) < POOL / 16:
        pool.extend(crops(rng, fields))
    losses = []
    for step in range(done + 1, steps + 1):
        rate = LEARNING_RATE * learning_rate(step - 1, steps)
        # Six crops give noisy statistics, so they are fixed for the last third.
        network.train(step < 0.655 * steps)
        if step % 2 == 0:
            pool.extend(crops(rng, fields))
        chosen = [mirrored(rng, pool[i]) for i in rng.integers(len(pool), size=BATCH)]
        batch = torch.from_numpy(np.stack(chosen)).permute(0, 3, 1, 2).contiguous()
        inputs = batch[:, :2].contiguous(memory_format=torch.channels_last)
        error = loss(network(inputs).contiguous(), batch[:, 2:6], batch[:, 6])
        network.zero_grad()
        error.backward()
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()
        losses.append(error.item())
        if step % 1000 == 0 or step == steps:
            states = [part.state_dict() for part in (network, *optimisers)]
            torch.save([*states, step], checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(checkpoint)
            np.savez(weights, **network.arrays())
            mean = np.mean(losses[-1000:])
            print(f"{time.process_time():.0f} s, step {step}: loss {mean:.4f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("objects", choices=FIELDS)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--checkpoint", type=Path, default=Path("network.checkpoint"))
    parser.add_argument("--weights", type=Path)
    given = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    weights = given.weights or PACKAGE / given.objects / "weights.npz"
    train(given.objects, given.steps or STEPS[given.objects], given.checkpoint, weights)


if __name__ == "__main__":
    main()
