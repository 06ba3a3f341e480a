import pytest


@pytest.fixture
def rough_reference(monkeypatch):
    """For tests that are not about accuracy. A classical check would take most of their time."""
    monkeypatch.setattr("pdedsl.estimators.reference.WORK", 800)
