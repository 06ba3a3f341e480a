"""From the state of a training run to the records of a checkpoint, and back."""

from dataclasses import asdict

import numpy as np
import torch
from torch import Tensor

from pdedsl.devices import on_host
from pdedsl.pinn import schema
from pdedsl.pinn.descent import Descent
from pdedsl.pinn.estimate import Change
from pdedsl.pinn.legs import Cycle, Leg, Settling
from pdedsl.pinn.levenberg import Levenberg
from pdedsl.pinn.networks import Network
from pdedsl.pinn.objective import Objective, Part
from pdedsl.pinn.plan import Plan
from pdedsl.pinn.sampling import Gridded, Scattered
from pdedsl.pinn.settings import LevenbergMarquardt
from pdedsl.pinn.trainer import State
from pdedsl.pinn.window import Window
from pdedsl.scaling.places import Batch
from pdedsl.scaling.scales import Units


def capture(state: State, plan: Plan) -> schema.TrainingRecord:
    assert state.leg is not None
    return schema.TrainingRecord(
        rng=dict(state.rng.bit_generator.state),
        stage=state.stage,
        slab_index=state.window,
        phase_index=state.turn,
        phase=_phase(state.leg),
        slabs=[_slab(window, plan) for window in state.windows],
        before=[_network(network) for network in state.before],
        best=[_network(network) for network in state.best],
        change=schema.ChangeRecord(**asdict(state.change)) if state.change else None,
        estimate=state.estimate,
        history=state.history,
        step_seconds=state.pace,
        guided=state.guided,
    )


def _network(network: Network) -> schema.NetworkRecord:
    weights = [weight.detach() for weight in network.parameters()]
    return schema.NetworkRecord(blueprint=network.blueprint, weights=weights)


def _slab(window: Window, plan: Plan) -> schema.SlabRecord:
    optimizer, loss = window.optimizer, window.last
    return schema.SlabRecord(
        span=window.span,
        lengths=window.units.lengths.tolist(),
        levels=window.units.levels.tolist(),
        sizes=window.units.sizes.tolist(),
        least_sizes=window.floor.tolist(),
        network=_network(window.network),
        optimizer=schema.LevenbergRecord(damping=float(optimizer.damping), curvature=optimizer.past)
        if isinstance(optimizer, Levenberg)
        else [
            schema.MomentsRecord(
                count=m.count,
                mean=m.mean,
                square=m.square,
                covariances=m.covariances,
                bases=m.bases,
            )
            for m in optimizer.moments
        ],
        loss=None
        if loss is None
        else schema.LossRecord(
            terms=[_term(part, plan) for part in loss.parts],
            weak_weight=loss.emphasis,
            fitting=loss.fitting,
        ),
    )


def _term(part: Part, plan: Plan) -> schema.TermRecord:
    values = [float(x) for x in part.knobs]
    return schema.TermRecord(
        source=plan.blocks.index(part.block)
        if part.block
        else "start"
        if part.is_data
        else "earlier slab",
        sampler=_sampler(part.sampler),
        points=part.points,
        weights=list(part.weights),
        k=values[: len(values) // 2],
        centring=values[len(values) // 2 :],
        asymmetry=part.lean,
    )


def _sampler(s: Scattered | Gridded) -> schema.SamplerRecord:
    if isinstance(s, Gridded):
        return schema.SamplerRecord(
            kind="grid",
            span=s.place.span,
            adaptive=s.adaptive,
            age=s.age,
            probabilities=list(map(on_host, s.chances)),
        )
    pool = (
        None
        if s.pool is None
        else schema.BatchRecord(
            coordinates=s.pool.coordinates, given=s.pool.given, weight=s.pool.weight
        )
    )
    return schema.SamplerRecord(
        kind="scattered",
        span=s.place.span,
        adaptive=s.adaptive,
        age=s.age,
        probabilities=[on_host(s.chance)],
        fixed=bool(s.fixed),
        pool=pool,
    )


def _phase(leg: Leg) -> schema.GaussNewtonRecord | schema.AnnealingRecord:
    common: dict = {
        "steps": leg.steps, "step": leg.step, "done": leg.done, "value": leg.loss,
        "setbacks": leg.setbacks, "good_weights": leg.good,
    }  # fmt: skip
    if isinstance(leg, Cycle):
        return schema.AnnealingRecord(**common, share=leg.share, progress=leg.progress)
    assert isinstance(leg, Settling)
    return schema.GaussNewtonRecord(
        **common,
        held_out=leg.held_out,
        seed=leg.seed,
        enough=leg.enough,
        averaging=bool(leg.phase),
        lows=leg.lows,
    )


def restore(record: schema.TrainingRecord, plan: Plan) -> State:
    """On the plan's device, whichever device wrote the record."""
    rng = np.random.default_rng()

    def moved(x: Tensor) -> Tensor:
        return x.to(plan.like.device)

    def network(stored: schema.NetworkRecord) -> Network:
        result = Network.of(stored.blueprint).to(plan.like)
        result.assign(moved(torch.cat([weight.flatten() for weight in stored.weights])))
        return result

    def term(stored: schema.TermRecord, window: Window) -> Part:
        s, block = stored.sampler, None
        if isinstance(stored.source, int):
            block = plan.blocks[stored.source]
            region, channels = block.region, block.channels
        elif stored.source == "start":
            region, channels = "interior", plan.compiled.outputs.channels
        else:
            region, channels = "initial", tuple(window._in_time(plan.form.time_orders))
        sampler: Scattered | Gridded
        if s.kind == "grid":
            sampler = Gridded(plan.place(region, s.span), plan.shares, s.adaptive, rng)
            sampler.chances = [p.numpy() for p in s.probabilities]
        else:
            sampler = Scattered(plan.place(region, s.span), s.adaptive, None, rng)
            sampler.fixed, sampler.chance = s.fixed, s.probabilities[0].numpy()
            if s.pool:
                sampler.pool = Batch(
                    [*map(moved, s.pool.coordinates)],
                    [*map(moved, s.pool.given)],
                    moved(s.pool.weight),
                )
        sampler.age = s.age
        knobs = [on_host(x).to(plan.like.dtype) for x in (*stored.k, *stored.centring)]
        return Part(
            block, channels, sampler, stored.points, stored.weights, knobs, stored.asymmetry
        )

    windows: list[Window] = []
    for slab in record.slabs:
        window = Window(plan, slab.span, windows[-1] if windows else None, rng)
        window.units = Units(*map(np.array, (slab.lengths, slab.levels, slab.sizes)))
        window.floor, window.network = np.array(slab.least_sizes), network(slab.network)
        if isinstance(slab.optimizer, schema.LevenbergRecord):
            assert isinstance(window.optimizer, Levenberg)
            past = slab.optimizer.curvature
            window.optimizer.damping = slab.optimizer.damping
            window.optimizer.past = None if past is None else moved(past)
        else:
            assert not isinstance(plan.optimizer, LevenbergMarquardt)
            window.optimizer = Descent(window.network.parameters(), plan.optimizer)
            for own, m in zip(window.optimizer.moments, slab.optimizer, strict=True):
                own.count, own.mean, own.square = m.count, moved(m.mean), moved(m.square)
                own.covariances, own.bases = [*map(moved, m.covariances)], [*map(moved, m.bases)]
        if slab.loss:
            window.last = Objective(
                window.network,
                windows[-1].network if windows else None,
                [term(stored, window) for stored in slab.loss.terms],
                plan.turns(slab.span),
                slab.loss.weak_weight,
                slab.loss.fitting,
            )
        windows.append(window)
    p, window = record.phase, windows[record.slab_index]
    assert window.last is not None
    leg: Leg | None = None
    if isinstance(p, schema.AnnealingRecord):
        assert isinstance(window.optimizer, Descent)
        leg = Cycle(window.last, p.steps, window.optimizer, p.share, p.progress)
    elif p:
        assert isinstance(window.optimizer, Levenberg)
        leg = Settling(
            window.last,
            p.steps,
            window.optimizer,
            p.held_out,
            p.seed,
            p.enough,
            p.averaging,
            p.lows,
        )
    if leg and p:
        leg.step, leg.done, leg.loss, leg.setbacks = p.step, p.done, p.value, p.setbacks
        leg.good = moved(p.good_weights)
    rng.bit_generator.state = record.rng
    return State(
        rng,
        record.stage,
        record.slab_index,
        record.phase_index,
        leg,
        windows,
        [*map(network, record.before)],
        Change(**dict(record.change)) if record.change else None,
        [*map(network, record.best)],
        record.estimate,
        record.history,
        record.step_seconds,
        record.guided,
    )
