"""The table of methods. A method's modules load when it is used."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

if TYPE_CHECKING:
    from napari_qpai.core.arrays import Array, BoolArray
    from napari_qpai.core.progress import Progress
    from napari_qpai.quantification.models import Findings, ModelHeader
    from napari_qpai.quantification.observation import Observation

MethodName = Literal["default", "paper"]


class Estimator(Protocol):
    def estimate(self, observation: "Observation", tissue: "BoolArray", progress: "Progress") -> "Findings | None":
        """None if the scan is of a kind that the estimator does not cover."""

    def to_arrays(self) -> dict[str, "Array"]: ...


class Method(NamedTuple):
    label: str
    model: str
    trainer: str
    general_model: str | None
    """The shipped model that serves any device. Without one, a model holds for one device and one grid."""

    def load(self, header: "ModelHeader", arrays: dict[str, "Array"]) -> Estimator:
        return resolve_name(f"{__package__}.{self.model}").from_arrays(header, arrays)

    def train(self, *arguments: Any) -> Estimator:
        return resolve_name(f"{__package__}.{self.trainer}")(*arguments)


METHODS: dict[MethodName, Method] = {
    "default": Method("default", "pressure.model:PressureModel", "pressure.training:train_pressure", "any.default.npz"),
    "paper": Method("paper (Gröhl et al. 2018)", "paper:PaperModel", "paper_training:train_paper", None),
}
