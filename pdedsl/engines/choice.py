"""The one place that knows all engines, and chooses among them."""

from pdedsl.engines.grid.engine import GridEngine
from pdedsl.engines.interface import ClassicalEngine, Engine
from pdedsl.engines.pinn.engine import NetworkEngine
from pdedsl.engines.settings import Settings
from pdedsl.errors import UnsupportedError
from pdedsl.ir.system import System
from pdedsl.runtime.report import EngineName, Method

NETWORK = NetworkEngine()
CLASSICAL: tuple[ClassicalEngine, ...] = (GridEngine(),)  # the first that takes a problem gets it
ENGINES: dict[EngineName, Engine] = {e.name: e for e in (NETWORK, *CLASSICAL)}


def choose_engine(system: System, method: Method | None) -> Engine:
    """The engine that was asked for, or else the network."""
    engine = ENGINES[method or "pinn"]
    if reason := engine.unsupported(system):
        raise UnsupportedError(reason, 'Use method="pinn".')
    return engine


def choose_stand_in(
    system: System, method: Method | None, settings: Settings
) -> ClassicalEngine | None:
    """The engine that the network may hand over to. One's own values of k ask for u_k, not u."""
    own_k = settings.schedule.k or settings.schedule.residual == "plain"
    return None if method or own_k else find_classical(system)


def choose_classical(system: System) -> ClassicalEngine:
    """The classical engine that suits the system."""
    if engine := find_classical(system):
        return engine
    reasons = " ".join(str(engine.unsupported(system)) for engine in CLASSICAL)
    raise UnsupportedError(reasons, 'Use method="pinn".')


def find_classical(system: System) -> ClassicalEngine | None:
    return next((engine for engine in CLASSICAL if not engine.unsupported(system)), None)
