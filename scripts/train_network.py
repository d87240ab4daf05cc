"""Train the network for nuclei, cells or micronuclei, and write its weights into the package.

Run `python -m scripts.train_network nuclei` with PyTorch installed, which learns from scratch in a
third of the time that `segmentation.network.learning` takes. One core needs about an hour.
The shipped weights for cells and micronuclei took batches of six crops, chosen evenly; those for
micronuclei took their first 7,000 steps with larger drawn ones, and without chromocentres.
"""

import argparse
import time
from collections.abc import Iterator
from functools import partial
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
STEPS = {"nuclei": 156_000, "cells": 42_000, "micronuclei": 18_000}
OWN_WIDTHS = {"nuclei": (16, 32, 64, 96)}
BATCH, LEARNING_RATE = 8, 4e-3
POOL = 30_000  # fewer crops would be learnt by heart
HIGHEST_LOSS = 0.6  # crops with more are no more often chosen; many are wrongly outlined
# Chosen by their loss to the end, crops teach that a lone nucleus is debris that nobody outlined.
EVEN_FROM = 0.72  # of the steps


def layer(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, size, stride, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs, momentum=0.01), nn.ReLU(inplace=True))


class UNet(nn.Module):
    """The layers of `segmentation.network.unet`, with batch normalisation."""

    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            [layer(2, widths[0], 4, 2), *(layer(a, b, 3, 2) for a, b in pairwise(widths))]
        )
        self.encode = nn.ModuleList(layer(width, width) for width in widths)
        self.up = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(widths))
        self.decode = nn.ModuleList(layer(width, width) for width in widths[:-1])
        self.head = nn.Conv2d(widths[0], 4 * 4, 3, padding=1)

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


class Pool:
    """The latest crops, which are used several times, as they are slow to make.

    Most are soon easy, so each can be chosen in proportion to the loss that it last had.
    """

    def __init__(self) -> None:
        self.crops: dict[int, Image] = {}
        self.losses = np.zeros(POOL)
        self.added = 0

    def extend(self, crops: Iterator[Image]) -> None:
        for crop in crops:
            self.crops[self.added % POOL], self.losses[self.added % POOL] = crop, HIGHEST_LOSS
            self.added += 1

    def choice(self, rng: Generator, *, evenly: bool) -> np.ndarray:
        """The places of a batch of crops."""
        if evenly:
            return rng.integers(len(self.crops), size=BATCH)
        total = np.cumsum(np.minimum(self.losses, HIGHEST_LOSS))
        return np.searchsorted(total, total[-1] * rng.random(BATCH))


def loss(predicted: Tensor, targets: Tensor, known: Tensor) -> Tensor:
    """That of each crop."""
    entropy = partial(functional.binary_cross_entropy_with_logits, reduction="none")
    foreground = entropy(predicted[:, 0], targets[:, 0])
    touching = entropy(predicted[:, 3], targets[:, 3])
    inside = (targets[:, 1:3] != 0).any(dim=1)
    flow = (predicted[:, 1:3] - targets[:, 1:3]).square().sum(dim=1) * inside
    return (known * (foreground + FLOW_WEIGHT * flow + TOUCHING_WEIGHT * touching)).mean(dim=(1, 2))


def train(objects: str, steps: int, checkpoint: Path, weights: Path, *, bfloat16: bool) -> None:
    """Train for so many steps, going on from the checkpoint if there is one."""
    network = UNet(OWN_WIDTHS.get(objects, WIDTHS)).to(memory_format=torch.channels_last)
    hidden = {one[0].weight: None for one in network.modules() if isinstance(one, nn.Sequential)}
    others = [values for values in network.parameters() if values not in hidden]
    optimisers = Muon(list(hidden)), torch.optim.AdamW(others, fused=True)
    fields = FIELDS[objects](data_folder())
    pool = Pool()
    done = 0
    if checkpoint.exists():
        *states, done = torch.load(checkpoint)
        for part, state in zip((network, *optimisers), states, strict=True):
            part.load_state_dict(state)
    rng = np.random.default_rng(done)
    while pool.added < POOL / 16:
        pool.extend(crops(rng, fields))
    losses = []
    for step in range(done + 1, steps + 1):
        rate = LEARNING_RATE * learning_rate(step - 1, steps)
        # So few crops give noisy statistics, so they are fixed for the last third.
        network.train(step < 0.655 * steps)
        if step % 3 == 0:
            pool.extend(crops(rng, fields))
        places = pool.choice(rng, evenly=step > EVEN_FROM * steps)
        chosen = [mirrored(rng, pool.crops[place]) for place in places]
        batch = torch.from_numpy(np.stack(chosen)).permute(0, 3, 1, 2).contiguous()
        inputs = batch[:, :2].contiguous(memory_format=torch.channels_last)
        with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
            predicted = network(inputs)
        errors = loss(predicted.float().contiguous(), batch[:, 2:6], batch[:, 6])
        pool.losses[places] = errors.detach().numpy()
        error = errors.mean()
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
    parser.add_argument("--bfloat16", action="store_true", help="quicker on CPUs that have it")
    given = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    weights = given.weights or PACKAGE / given.objects / "weights.npz"
    steps = given.steps or STEPS[given.objects]
    train(given.objects, steps, given.checkpoint, weights, bfloat16=given.bfloat16)


if __name__ == "__main__":
    main()
