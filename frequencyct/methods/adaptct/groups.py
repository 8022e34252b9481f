"""Non-local Bayes (Lebrun, Buades and Morel, 2013) for noise whose covariance varies in space."""

import math

import numpy as np
import torch
from torch.nn.functional import fold

_STRIDE = 5  # Between the patches that each lead a group.
_TILE = 20  # Leaders in a square of this side share their candidates and the noise's covariance.
_REACH = 8  # How far beyond the tile candidates lie.
_TILES_ON_CPU, _TILES_ON_GPU = 13, 512  # At once. The first keeps their patches in the cache.
_WHITE = 0.02  # Added to the noise in every direction, as a share of its variance.
_RIDGE = 1e-4  # Likewise, as a share of the group's variance, for the sake of float32.
_DATA_IN_MEAN = 0.3  # The rest of a group's mean is the pilot's.


def filter_groups(
    data: torch.Tensor, pilot: torch.Tensor, noise: torch.Tensor, patch: int, group: int
) -> torch.Tensor:
    """Each patch's posterior mean under a normal prior, averaged where patches overlap.

    The prior has the mean and covariance of the ``group`` most similar patches of ``pilot``.
    ``noise`` (draws, rows, columns) is distributed as that of ``data``.
    """
    border, side = _REACH + patch, _TILE + 2 * _REACH + patch - 1
    counts = [math.ceil((size + patch) / _TILE) for size in data.shape]
    padded = torch.cat([data[None], pilot[None], noise])
    for axis, count in enumerate(counts, 1):
        size = padded.shape[axis]
        after = (count - 1) * _TILE + side - border - size
        mirrored = torch.from_numpy(np.pad(np.arange(size), (border, after), "reflect"))
        padded = padded.index_select(axis, mirrored.to(data.device))
    tiles = padded.unfold(1, side, _TILE).unfold(2, side, _TILE).flatten(1, 2).transpose(0, 1)
    chunks = torch.split(tiles, _TILES_ON_CPU if data.is_cpu else _TILES_ON_GPU)
    sums = torch.cat([_filter_tiles(chunk, patch, group) for chunk in chunks])
    whole = fold(sums.flatten(1).T, (padded.shape[1], padded.shape[2]), side, stride=_TILE)
    return (whole[0] / whole[1])[border : border + data.shape[0], border : border + data.shape[1]]


def _filter_tiles(tiles: torch.Tensor, patch: int, group: int) -> torch.Tensor:
    """Each tile's layers are data, pilot and noise. Those returned are a sum and its weight."""
    patches = tiles.unfold(2, patch, 1).unfold(3, patch, 1)
    count, span, size = len(tiles), patches.shape[2], patch**2
    identity = torch.eye(size, device=tiles.device)
    samples = patches[:, 2:, ::2, ::2].reshape(count, -1, size)
    noise = samples.mT @ samples / samples.shape[1]
    white = (_mean_variance(noise) + 1e-20) * identity
    noise += _WHITE * white
    data, pilot = (patches[:, layer].reshape(-1, size) for layer in (0, 1))

    members = _similar(pilot.view(count, -1, size), noise + white, span, group).flatten()
    noisy, clean = (
        source.index_select(0, members).view(count, -1, group, size) for source in (data, pilot)
    )
    mean = clean.mean(2, keepdim=True)
    clean -= mean
    prior = clean.mT @ clean / group
    spread = noise[:, None] + _RIDGE * _mean_variance(prior) * identity
    removed = torch.cholesky_inverse(torch.linalg.cholesky_ex(prior + spread).L) @ spread
    filtered = noisy - (noisy - mean.lerp(noisy.mean(2, keepdim=True), _DATA_IN_MEAN)) @ removed

    # A group counts for more the fewer directions of the noise it lets through.
    weights = 1 / (1 + size * (1 - _mean_variance(removed)).clamp(min=0))
    sums = torch.zeros_like(data).index_add_(0, members, (filtered * weights).view(-1, size))
    shares = data.new_zeros(len(data)).index_add_(
        0, members, weights.expand(-1, -1, group, 1).flatten()
    )
    layers = sums.view(count, -1, size).mT, shares.view(count, 1, -1).expand(-1, size, -1)
    return fold(torch.cat(layers, 1), (tiles.shape[2], tiles.shape[3]), patch)


def _similar(patches: torch.Tensor, metric: torch.Tensor, span: int, group: int) -> torch.Tensor:
    """(tiles, leaders, group) places among all tiles' patches. A leader is in its own group.

    Distances are Mahalanobis's, so that a streak does not make patches look alike.
    """
    device = patches.device
    steps = torch.arange(_REACH, _REACH + _TILE, _STRIDE, device=device)
    leaders = (steps[:, None] * span + steps).flatten()
    whitening = torch.linalg.inv_ex(torch.linalg.cholesky_ex(metric).L.mT).inverse
    white = (patches - patches.mean((1, 2), keepdim=True)) @ whitening
    distances = torch.baddbmm(white.square().sum(2)[:, None], white[:, leaders], white.mT, alpha=-2)
    distances[:, torch.arange(len(leaders), device=device), leaders] = -math.inf
    nearest: torch.Tensor = distances.topk(group, largest=False, sorted=False).indices
    return nearest + torch.arange(len(patches), device=device)[:, None, None] * span**2


def _mean_variance(covariance: torch.Tensor) -> torch.Tensor:
    return covariance.diagonal(dim1=-2, dim2=-1).mean(-1)[..., None, None]
