import tracemalloc
from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from frequencyct.baselines.pixel2pixel import draw_layers, pixel_bank


def brute_force(y, size, window, squared):
    """In float64, with every distance kept. Gives the best distances and their centres."""
    half = window // 2
    patches = sliding_window_view(np.pad(y.astype(float), half + 3, "reflect"), (7, 7))
    shifted = np.stack(
        [
            patches[i : i + y.shape[0], j : j + y.shape[1]]
            for i, j in product(range(window), repeat=2)
        ]
    )
    gaps = np.abs(shifted - shifted[half * window + half])
    distances = (gaps**2 if squared else gaps).sum((-2, -1))
    order = np.argsort(distances, axis=0)[: size + 1]
    return (np.take_along_axis(a, order, 0) for a in (distances, shifted[..., 3, 3]))


def assert_equals_brute_force(y, size, window, squared):
    bank = pixel_bank(torch.from_numpy(y), size, window, squared).numpy()
    distances, values = brute_force(y, size, window, squared)
    # A mirrored border gives ties, which either side may break either way.
    close = np.diff(distances, axis=0) <= 1e-5 * distances[1:]
    tied = close | np.roll(close, 1, 0) & (np.arange(size) > 0)[:, None, None]
    assert np.array_equal(bank[0], y)
    assert np.array_equal(bank[~tied], values[:size][~tied])
    return tied.mean()


@pytest.mark.parametrize("squared", [True, False])
def test_the_bank_equals_a_brute_force_search(squared):
    y = np.random.default_rng(0).random((24, 25), np.float32)
    assert assert_equals_brute_force(y, 20, 40, squared) < 0.3


@given(st.integers(1, 70), st.integers(1, 140), st.integers(3, 6), st.integers(2, 8))
def test_at_any_size_and_across_tiles(rows, columns, window, size):
    y = np.random.default_rng(rows).random((rows, columns), np.float32)
    assert_equals_brute_force(y, size, window, True)


def test_faint_noise_beside_a_large_step_is_still_matched():
    y = np.random.default_rng(0).normal(0, 1e-4, (40, 40)).astype(np.float32)
    y[:, :12] += 1
    assert assert_equals_brute_force(y, 4, 8, True) < 0.3


def test_layer_0_is_the_pixel_itself_where_all_patches_tie():
    y = torch.zeros(20, 20)
    y[:2] = 1
    assert torch.equal(pixel_bank(y, 3, 6)[0], y)


def test_input_and_target_never_share_a_layer(rng):
    i, j = draw_layers(4, torch.Size((2, 1, 200, 200)), rng).unbind(1)
    assert (i != j).all()
    torch.testing.assert_close(
        j.flatten().bincount() / j.numel(), torch.full((4,), 0.25), atol=0.01, rtol=0
    )
    assert ((j - i) % 4 == 1).float().mean() == pytest.approx(0.5, abs=0.01)


def test_the_alternative_in_bench_builds_the_same_bank(rng):
    from frequencyct.experiments.commands.bench import plain

    y = torch.rand(32, 32, generator=rng)
    assert (
        plain.pixel_bank(y, 20) == pixel_bank(y, 20)
    ).float().mean() > 0.85  # The rest are ties.


def test_the_search_needs_little_memory_beyond_the_bank(rng):
    y = torch.rand(301, 403, generator=rng)
    pixel_bank(y[:8, :8], 8)  # Compiling is no part of it.
    tracemalloc.start()
    bank = pixel_bank(y, 8)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert bank.nbytes <= peak < 3 * bank.nbytes
