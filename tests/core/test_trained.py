"""Training on a set: the pool, resuming, validation and boosting."""

import io
from dataclasses import dataclass

import pytest
import torch
from torch import nn

from frequencyct import calls, create, registry, training
from frequencyct.baselines.fakenoisenet import FakeNoiseNet
from frequencyct.baselines.supervised import Supervised
from frequencyct.scan_set import ScanSet, scan_alone
from frequencyct.training import checkpoints
from frequencyct.training.pool import Pool
from frequencyct.training.schedules import SCHEDULES

CPU = torch.device("cpu")


def test_the_pool_holds_few_scans_and_gives_each_its_turn(rng):
    made = []

    def make(index):
        made.append(index)
        return None if index == 3 else torch.full((1, 9 + index, 20), float(index))

    pool = Pool(make, range(7), size=2, reuse=6, crop=16, batch=4, lack="")
    seen = [pool.cut(step, rng) for step in range(12)]
    assert pool.period == 3 and made == [0, 1, 2, 3, 4, 4, 5, 6, 0]
    assert torch.cat([crops.flatten() for crops in seen]).unique().tolist() == [0, 1, 2, 4, 5, 6]
    assert seen[0].shape == (4, 1, 8, 16)


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("neighbor2inverse", {"gamma": 2, "subsampling": "sinogram"}),
        ("noisier2noise", {"validation": 0.34}),
    ],
)
@pytest.mark.parametrize("saves", [1, 2, 4])
def test_a_resumed_fit_equals_an_unbroken_one(name, fields, saves, make_scan, monkeypatch):
    monkeypatch.setattr(checkpoints, "INTERVAL_SECONDS", 0)
    method = create(name, steps=12, pool=2, reuse=6, channels=4, **fields)
    scans, written = [make_scan(seed=seed, views=40, bins=48) for seed in range(3)], []

    def run(states):
        rng = calls.seed_everything("1")
        with checkpoints.resumable(states, lambda s: written.append(calls.pickled(s)), rng):
            return method.fit(scans, rng).network.state_dict()

    whole = run([])
    assert len(written) == 4
    torch.testing.assert_close(run(calls.unpickled(written[saves - 1], CPU)), whole, atol=0, rtol=0)
    assert len(written) == 8 - saves
    assert torch.load(io.BytesIO(written[0]), weights_only=True)


def test_two_runs_of_the_loop_resume_with_the_global_generators(monkeypatch):
    monkeypatch.setattr(checkpoints, "INTERVAL_SECONDS", 0)
    written, calls_made = [], []

    def run(states):
        rng = calls.seed_everything("1")
        with checkpoints.resumable(states, lambda s: written.append(calls.pickled(s)), rng):
            networks = []
            for _ in range(2):
                networks.append(network := nn.Linear(1, 1))

                def loss(step, network=network):
                    calls_made.append(step)
                    return network(torch.rand(1)).square().sum()

                training.fit(network, loss, steps=3, rate=0.1)
        return [network.weight.item() for network in networks]

    whole = run([])
    assert run(calls.unpickled(written[3], CPU)) == whole and calls_made[6:] == [1, 2]


def test_validation_halves_the_rate_on_a_plateau_and_keeps_the_best():
    network, weights, scores = nn.Linear(1, 1, bias=False), [], iter([3, 2, 1] + [5] * 97)

    def validate():
        weights.append(network.weight.item())
        return next(scores)

    loss = lambda step: network.weight.sum()  # noqa: E731
    training.fit(network, loss, steps=100, rate=1, schedule="constant", validate=validate)
    rates = (-torch.tensor(weights).diff()).tolist()
    assert rates[:17] == pytest.approx([1] * 7 + [0.5] * 5 + [0.25] * 5, rel=1e-4)
    assert network.weight.item() == weights[2]


@pytest.mark.parametrize(
    ("name", "factors"),
    [
        ("halve-midway", {999 / 2000: 1, 1000 / 2000: 0.5}),
        ("halve-thrice", {1499 / 3000: 1, 1500 / 3000: 0.5, 2000 / 3000: 0.25, 2500 / 3000: 0.125}),
        ("halve-fifths", {0.19: 1, 0.2: 0.5, 0.99: 1 / 16}),
        ("late-linear", {150 / 500: 1, 325 / 500: 0.5, 1: 0}),
        ("cosine-ramps", {0: 0, 0.05: 0.5, 0.1: 1, 0.7: 1, 0.85: 0.25, 1: 0}),
    ],
)
def test_the_sources_schedules(name, factors):
    assert {done: SCHEDULES[name](done) for done in factors} == pytest.approx(factors)


@pytest.mark.parametrize("make", [lambda: training.UNet(4, 3), lambda: training.PlainCNN(4, 2)])
def test_a_boosted_network_starts_as_its_input_or_a_blur_of_it(make):
    y = torch.zeros(1, 1, 13, 13)
    y[..., 6, 6] = 16
    same, blurred = (training.Boosted(make(), 50, residual) for residual in (True, False))
    assert torch.equal(same(y), training.trim(y, same.margin))
    centre = training.trim(blurred(y), 5 - blurred.margin)[0, 0]
    assert centre.tolist() == [[1, 2, 1], [2, 4, 2], [1, 2, 1]]


def test_the_gain_follows_the_noise(rng):
    noise = torch.randn(200, 200, generator=rng)
    # y less its blur has a variance of 1 - 2 / 4 + (6 / 16)^2 times y's.
    expected = 0.3 / (1e-3 * (0.5 + (6 / 16) ** 2) ** 0.5 * (2 / torch.pi) ** 0.5)
    assert training.gain_for([0.5 + 1e-3 * noise], 0.3) == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("scope", ["training-set", "volume"])
def test_a_set_of_one_slice_is_not_the_zero_shot_adaptation(scope, make_scan, rng):
    method = create("noise2sim", steps=5, scan_steps=3, pairs="non-local")
    in_set, alone = (make_scan(views=40, bins=48) for _ in range(2))
    assert method.fit(ScanSet(lambda _: in_set, [7], scope), rng).method == method
    assert method.fit(scan_alone(alone), rng).method.domain == "sinogram"
    assert (len(in_set.curves["loss"]), len(alone.curves["loss"])) == (5, 3)


@pytest.mark.parametrize(("validation", "seen"), [(0, 6), (0.25, 12)])
def test_a_fit_asks_only_for_the_scans_that_it_learns_from(validation, seen, make_scan, rng):
    scan = make_scan(views=40, bins=48)
    scans = ScanSet(lambda _: scan, range(100), "training-set")
    create("neighbor2neighbor", steps=2, pool=6, validation=validation).fit(scans, rng)
    assert len(scans.seen) == seen


def test_training_and_validation_both_get_examples_where_few_scans_have_one(make_scan, rng):
    bare, paired = (make_scan(views=40, bins=48) for _ in range(2))
    paired.clean = bare
    create("supervised", steps=2, validation=0.5).fit([paired] * 2 + [bare] * 200, rng)


@pytest.mark.parametrize("base", [training.TrainedDenoiser, Supervised, FakeNoiseNet])
@pytest.mark.parametrize("budget", ["smoke", "fast"])
@pytest.mark.parametrize("scans", [scan_alone, lambda scan: [scan, scan]], ids=["alone", "set"])
def test_a_plugins_network_is_trained_as_written(base, budget, scans, make_scan, rng):
    @dataclass(frozen=True, kw_only=True)
    class Halving(base):
        name = "halving"

        def network(self):
            layer = nn.Conv2d(1, 1, 1, bias=False)
            nn.init.constant_(layer.weight, 0.5)
            return layer

        def example(self, model, scan, rng):
            return self.array(scan).expand(2, -1, -1)

    scan = make_scan(views=40, bins=48)
    scan.clean = scan
    fields = {"steps": 1, "scan_steps": 1, "rate": 1e-12}
    fields |= {"gan_steps": 1} if base is FakeNoiseNet else {}
    image = registry.build(Halving, budget, fields).fit(scans(scan), rng).denoise(scan, rng)
    torch.testing.assert_close(scan.to_mu(image), scan.to_mu(scan.image) / 2)
