"""Time the frozen encoder against plain timm, with the same weights and images.

    python benchmarks/encode.py [--encoder resnet50] [--device cuda]

Plain timm is in eval mode, without gradients, at its best of several batch sizes. The readers take
turns, and each one's fastest turn counts. `error` is the largest difference from plain timm's
vectors, over their largest value. Grid pooling stops at an early stage, so it does less work.
"""

import argparse
import time
from functools import partial

import numpy as np
import torch

from mslight.networks.backbones import load_backbone
from mslight.networks.encoder import FrozenEncoder


@torch.inference_mode()
def plain(network, batch_size, device, images):
    mean, std = (
        torch.tensor(network.pretrained_cfg[key], device=device).view(3, 1, 1)
        for key in ("mean", "std")
    )
    batches = (part.to(device) for part in torch.from_numpy(images).split(batch_size))
    vectors = [network((x[:, None].repeat(1, 3, 1, 1) - mean) / std) for x in batches]
    return torch.cat(vectors).cpu().numpy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--encoder", default="resnet50")
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--untrained", action="store_true", help="download nothing")
    parser.add_argument("--turns", type=int, default=3)
    args = parser.parse_args()
    on_cpu = args.device.type == "cpu"
    build = partial(FrozenEncoder, args.encoder, not args.untrained, None, grid=(4, 16), stage=2)
    ours = {p: build(pooling=p, pixels=None, normalize=True, device=args.device) for p in ("global", "grid")}
    network = load_backbone(args.encoder, pretrained=False).eval()
    network.load_state_dict(ours["global"].network.state_dict())
    network.to(args.device)
    side, sizes = ours["global"].pixels, (1, 4, 16) if on_cpu else (16, 101)
    images = np.random.default_rng(0).random((16 if on_cpu else 101, side, side), np.float32)
    readers = {f"timm, batches of {size}": partial(plain, network, size, args.device) for size in sizes}
    readers |= {f"mslight, {pooling}": encoder for pooling, encoder in ours.items()}

    seconds, vectors = dict.fromkeys(readers, np.inf), {}
    for _ in range(args.turns):
        for name, read in readers.items():
            start = time.perf_counter()
            vectors[name] = read(images)
            seconds[name] = min(seconds[name], time.perf_counter() - start)
    peer = min((name for name in readers if name.startswith("timm")), key=seconds.get)
    print(f"{args.encoder} on {args.device}, {torch.get_num_threads()} threads")
    for name, spent in seconds.items():
        line = f"  {name:22} {len(images) / spent:7.1f} images/s ({seconds[peer] / spent:.2f}x)"
        if name == "mslight, global":
            line += f"  error {abs(vectors[name] - vectors[peer]).max() / vectors[peer].max():.0e}"
        print(line)


if __name__ == "__main__":
    main()
