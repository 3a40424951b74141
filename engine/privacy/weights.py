"""The networks that ship, trained once on Porto's public trips and never on a user's."""

from functools import cache
from importlib.resources import files
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import nn

from trajforge.errors import ModelError
from trajforge.files import staged
from trajforge.nets.bilstm import Predictor, Rebuilder

SHIPPED = Path(str(files("trajforge.checkpoints") / "bilstm" / "weights.safetensors"))


class Networks(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.rebuilder = Rebuilder()
        self.two_way = Predictor(sides=2)
        # Wider, so that the paper's claim is tested between networks of about one size.
        self.one_way = Predictor(sides=1, width=44)

    def save(self, path: Path) -> None:
        with staged(path) as draft:
            save_file({name: tensor.half().cpu() for name, tensor in self.state_dict().items()}, draft)


@cache
def shipped_networks() -> Networks:
    networks = Networks()
    try:
        networks.load_state_dict(load_file(SHIPPED))
    except (OSError, SafetensorError) as error:
        raise ModelError(f"The BiLSTM's weights cannot be read ({error}). Reinstall trajforge.") from error
    return networks.eval()
