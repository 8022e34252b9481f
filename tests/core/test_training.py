import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from frequencyct import training

CPU = torch.device("cpu")


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


@given(st.integers(1, 30), st.integers(1, 30), st.none() | st.integers(1, 40), st.booleans())
def test_a_crop_gives_what_the_whole_array_gives_there(rows, columns, size, wrap):
    array = torch.rand(rows, columns, generator=seeded())
    network = training.build(lambda: training.PlainCNN(8, 2, residual=True), seeded(), CPU)
    whole = training.apply_to_array(network, array, 2, wrap)
    crops = training.Crops(array, size, 1, 3, seeded())
    parts = network(crops.cut(training.extend(array, 2, wrap), 0, 2))
    torch.testing.assert_close(parts, crops.cut(whole, 0))


def test_strips_leave_no_seam():
    array = torch.rand(200, 1500, generator=seeded())
    network = training.build(lambda: training.PlainCNN(8, 3), seeded(), CPU)
    expected = network(training.extend(array, 3, True)[None, None])[0, 0]
    torch.testing.assert_close(training.apply_to_array(network, array, 3, True), expected)


def test_rows_wrap_only_when_asked():
    array = torch.arange(6).view(3, 2)
    assert training.extend(array, 1, True)[0].tolist() == [4, 4, 5, 5]
    assert training.extend(array, 1, False)[0].tolist() == [0, 0, 1, 1]


def test_focused_crops_hold_a_focus_sample():
    mask = torch.zeros(100, 80)
    mask[0, 79] = mask[50, 40] = 1
    crops = training.Crops(mask, 5, 1, 2000, seeded(), focus=mask > 0, share=0.7)
    assert crops.cut(mask, 0).amax((1, 2, 3)).mean() == pytest.approx(0.7, abs=0.04)


def test_fit_finds_a_known_minimum_and_logs_each_step():
    network, logged = torch.nn.Linear(1, 1, bias=False), []
    with torch.no_grad():
        training.fit(
            network,
            lambda step: (network.weight - 3).square().sum(),
            steps=300,
            rate=0.1,
            log=lambda loss: logged.append(loss),
        )
    assert network.weight.item() == pytest.approx(3, abs=1e-3)
    assert len(logged) == 300 and logged[-1] < 1e-5 < logged[0]
    assert torch.tensor(1e-40) * 1.5 > 0  # Denormals are back.


def test_weights_come_from_the_generator_alone():
    def weights(seed):
        return training.build(lambda: torch.nn.Conv2d(1, 2, 3), seeded(seed), CPU).weight

    state = torch.get_rng_state()
    assert torch.equal(weights(1), weights(1)) and not torch.equal(weights(1), weights(2))
    assert torch.equal(state, torch.get_rng_state())
