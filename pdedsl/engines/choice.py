"""The one place that knows all engines, and chooses among them."""

from pdedsl.engines.grid.engine import GridEngine
from pdedsl.engines.interface import ClassicalEngine, Engine
from pdedsl.engines.pinn.engine import NetworkEngine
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


def choose_classical(system: System) -> ClassicalEngine:
    """The classical engine that suits the system."""
    if engine := find_classical(system):
        return engine
    reasons = " ".join(str(engine.unsupported(system)) for engine in CLASSICAL)
    raise UnsupportedError(reasons, 'Use method="pinn".')


def find_classical(system: System) -> ClassicalEngine | None:
    return next((engine for engine in CLASSICAL if not engine.unsupported(system)), None)
