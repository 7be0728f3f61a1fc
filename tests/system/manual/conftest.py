from system.incidents.conftest import db, topic

__all__ = ["db", "topic"]
