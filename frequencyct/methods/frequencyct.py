"""FrequencyCT: a network fitted to two perturbations of one sinogram's high frequencies."""

import math
from dataclasses import dataclass
from typing import Literal

import torch
from torch.nn.functional import mse_loss

from frequencyct import Denoiser, Geometry, Scan, Work, training
from frequencyct.errors import require
from frequencyct.tomography.spectrum import RadiusUnit, spectral_radius

_AIR = 0.05  # Line integrals below this hold no object.


@dataclass(frozen=True)
class FrequencyCT(Denoiser):
    """Learns to map masked to rescaled high frequencies of the sinogram, phases untouched.

    Attributes:
        n: The number of perturbed sinograms in each of the two banks.
        radii: (r1, r2). Masking starts at r1, and rescaling at a radius drawn between the two.
        radius_unit: The unit of those radii: see `spectral_radius`.
        spread: The random factor Z is uniform on 1 +/- spread.
        beta: The chance that the mask keeps a coefficient.
        clamp: T. Line integrals are clamped to [0, T] in training. None leaves them as they are.
        channels, layers: The network's width, and its number of 3x3 layers.
        bias: Whether its layers have biases.
        residual: Whether its output is added to its input.
        steps: The number of Adam steps.
        rate: The learning rate.
        schedule: How the learning rate changes over the steps.
        adam_beta2: The decay rate of Adam's mean of squared gradients.
        crop: The side of the ``batch`` crops of each step, or None for the whole sinogram.
        focus: The share of crops that are placed where the object is and the clamp is inactive.
        borders: ``wrap`` joins the last view to the first, if the scan is a full turn.
        half: Train in float16, which is quick only on a GPU. Inference stays in float32.
    """

    name = "frequencyct"
    citation = "FrequencyCT, arXiv:2605.10583"
    budgets = {
        "published": {
            "channels": 64,
            "steps": 1500,
            "rate": 1e-3,
            "schedule": "cosine",
            "adam_beta2": 0.999,
            "crop": None,
            "batch": 1,
        },
        # Its network starts from random weights, and needs this long to learn to keep the mean.
        "smoke": {"steps": 400, "layers": 2, "rate": 5e-3, "crop": 22, "focus": 0.8},
    }
    search_space = {"rate": (3e-4, 4e-3), "focus": (0.0, 1.0), "crop": (14, 30)}
    departures = (
        "No code is published. The radius's unit, Z, beta, the width, the absence of biases, the "
        "decay of the rate and the borders are assumptions.",
        "At fast, most crops are placed where the clamp is inactive, which gives those rays more "
        "weight in the loss. Adam's settings are those of a short run.",
    )

    n: int = 4
    radii: tuple[float, float] = (0.5, 0.6)
    radius_unit: RadiusUnit = "nyquist"
    spread: float = 0.5
    beta: float = 0.5
    clamp: float | None = 1.0
    channels: int = 16
    layers: int = 5
    bias: bool = False
    residual: bool = False
    steps: int = 1000
    rate: float = 0.00379
    schedule: training.Schedule = "warm-linear"
    adam_beta2: float = 0.95
    crop: int | None = 30
    batch: int = 6
    focus: float = 0.738
    borders: Literal["wrap", "replicate"] = "wrap"
    half: bool = False

    def __post_init__(self) -> None:
        training.require_positive(
            self, "n", "clamp", "channels", "layers", "steps", "rate", "crop", "batch"
        )
        require(
            0 <= self.radii[0] <= self.radii[1] < math.inf,
            f"radii must be [r1,r2] with 0 <= r1 <= r2, got {list(self.radii)}",
        )
        require(0 <= self.adam_beta2 < 1, f"adam_beta2 must lie in [0, 1), got {self.adam_beta2}")
        for name in ("spread", "beta", "focus"):
            value = getattr(self, name)
            require(0 <= value <= 1, f"{name} must lie between 0 and 1, got {value}")

    def denoise(self, scan: Scan, rng: torch.Generator) -> torch.Tensor:
        """Train a network on the scan's sinogram, apply it, and reconstruct the result."""
        network = self.train(scan, rng)
        # The network saw only [0, T]. Being homogeneous, it serves the full range.
        denoised = training.apply_to_array(network, scan.sinogram, self.layers, self._wraps(scan))
        return scan.reconstruct(denoised)

    def network(self) -> training.PlainCNN:
        """A new, untrained network."""
        return training.PlainCNN(self.channels, self.layers, bias=self.bias, residual=self.residual)

    def work(self, geometry: Geometry, alone: bool) -> Work:
        """The size of its training, for estimates of time and memory."""
        shape = training.crop_shape(geometry.sinogram_shape, self.crop, self.layers)
        return Work(0.5, self.network(), self.steps, shape, self.batch)

    def noise_bank(self, sinogram: torch.Tensor, rng: torch.Generator) -> torch.Tensor:
        """Equation 4, n times: amplitudes beyond a random radius are multiplied by Z."""
        r1, r2 = self.radii
        limits = r1 + (r2 - r1) * torch.rand(self.n, 1, 1, generator=rng)
        z = 1 + self.spread * (2 * self._symmetric_uniform(sinogram.shape, rng) - 1)
        return self._perturbed(sinogram, z, limits)

    def mask_bank(self, sinogram: torch.Tensor, rng: torch.Generator) -> torch.Tensor:
        """Equation 5, n times: amplitudes beyond r1 are kept with probability beta."""
        kept = self._symmetric_uniform(sinogram.shape, rng) < self.beta
        return self._perturbed(sinogram, kept.float(), self.radii[0])

    def train(self, scan: Scan, rng: torch.Generator) -> training.PlainCNN:
        """Equations 7 and 8: the squared error between clamped samples of the two banks."""
        sinogram = scan.sinogram
        inputs, targets = self.mask_bank(sinogram, rng), self.noise_bank(sinogram, rng)
        if self.clamp is not None:
            inputs, targets = inputs.clamp(0, self.clamp), targets.clamp(0, self.clamp)
        inputs = training.extend(inputs, self.layers, self._wraps(scan))
        informative = (sinogram > _AIR) & (sinogram < (self.clamp or math.inf))
        crops = training.Crops(
            sinogram, self.crop, self.steps, self.batch, rng, focus=informative, share=self.focus
        )
        picks = torch.randint(self.n, (self.steps, 2, self.batch), generator=rng).to(scan.device)
        network = training.build(self.network, rng, scan.device)

        def loss(step: int | torch.Tensor) -> torch.Tensor:
            masked, rescaled = picks[step].view(2, -1)
            output = network(crops.cut(inputs, step, self.layers, masked))
            return mse_loss(output, crops.cut(targets, step, 0, rescaled))

        training.fit(
            network,
            loss,
            steps=self.steps,
            rate=self.rate,
            schedule=self.schedule,
            beta2=self.adam_beta2,
            replay=bool(self.crop),
            half=self.half,
            log=scan.log,
        )
        return network

    def _wraps(self, scan: Scan) -> bool:
        return self.borders == "wrap" and scan.geometry.full_turn

    def _symmetric_uniform(self, shape: torch.Size, rng: torch.Generator) -> torch.Tensor:
        """n uniform fields on a real FFT's coefficients, equal at f and -f."""
        views, bins = shape
        fields = torch.rand(self.n, views, bins // 2 + 1, generator=rng)
        # Only these columns hold both a coefficient and its conjugate.
        columns = [0] if bins % 2 else [0, bins // 2]
        rows = torch.arange(views)
        fields[:, :, columns] = fields[:, :, columns][:, torch.minimum(rows, -rows % views)]
        return fields

    def _perturbed(
        self, sinogram: torch.Tensor, factors: torch.Tensor, limits: torch.Tensor | float
    ) -> torch.Tensor:
        high = spectral_radius(sinogram.shape, self.radius_unit) > limits
        gains = torch.where(high, factors, 1).to(sinogram.device)
        samples: torch.Tensor = torch.fft.irfft2(torch.fft.rfft2(sinogram) * gains, sinogram.shape)
        return samples
