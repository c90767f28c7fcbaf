"""Where a model runs, and in which dtype."""

from typing import Any, NamedTuple

import torch
from transformers import PreTrainedConfig, PreTrainedModel

from astray.errors import UsageError
from astray.models.hf.configs import quantization_of
from astray.models.hf.weights import weight_bytes

WEIGHTS_SHARE = 0.8
"""This is the share of a GPU's free memory for weights when a model may span cards. The rest is working memory."""


class Placement(NamedTuple):
    device: torch.device
    dtype: str
    spreads: bool = False
    """This says whether layers that do not fit on `device` go to the next cards."""

    def options(self, config: PreTrainedConfig) -> dict[str, Any]:
        """Return the arguments for `from_pretrained`. Weights go straight to a GPU, without a copy in main memory."""
        if self.device.type != "cuda":
            return {}
        if not self.spreads:
            return {"device_map": self.device}
        # Only the quantizer knows its layers' sizes, and whether it will unpack them on this card. So
        # transformers places such a model, and `finish` refuses it if some is left over.
        needed = None if quantization_of(config) else weight_bytes(config, self.dtype, "cuda")
        room: dict[int | str, int] = {}
        # Asking a card for its memory takes some of it, so the later ones are asked only if they are needed.
        for card in range(torch.cuda.device_count()):
            room[card] = int(torch.cuda.mem_get_info(card)[0] * WEIGHTS_SHARE)
            if needed and needed <= room[0]:
                return {"device_map": self.device}
        if needed and needed > sum(room.values()):
            raise torch.OutOfMemoryError
        # Without a limit, layers that fit nowhere would need a folder to be offloaded to.
        return {"device_map": "sequential", "max_memory": room | {"cpu": 1 << 60}}

    def finish(self, model: PreTrainedModel) -> None:
        if not self.spreads:
            torch.nn.Module.to(model, self.device)
        elif not all(parameter.is_cuda for parameter in model.parameters()):
            raise torch.OutOfMemoryError
        model.eval()


def place(device: str, dtype: str) -> Placement:
    """Resolve the device and dtype. `auto` is the fastest device, with bfloat16 if its GPU has it, else float32."""
    cards = torch.cuda.device_count()
    present = [f"cuda:{index}" for index in range(cards)]
    present += ["mps", "cpu"] if torch.backends.mps.is_available() else ["cpu"]
    wanted = {"auto": present[0], "cuda": "cuda:0"}.get(device, device)
    if wanted not in present:
        raise UsageError(f"Device {device!r} is not available here. Use --device {' or '.join(present)}.")
    if dtype == "auto":
        halved = wanted.startswith("cuda") and torch.cuda.get_device_capability(wanted) >= (8, 0)
        dtype = "bfloat16" if halved else "float32"
    return Placement(torch.device(wanted), dtype, spreads=device == "auto" and cards > 1)


def devices_of(model: PreTrainedModel) -> str:
    return ", ".join(dict.fromkeys(str(parameter.device) for parameter in model.parameters()))
