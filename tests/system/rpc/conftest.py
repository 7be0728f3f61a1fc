import importlib

import pytest


def calls():
    """Imported late, because this file can be loaded before the stubs have been generated."""
    return importlib.import_module("system.rpc.calls")


@pytest.fixture
def db(db):
    db.execute(calls().ORDERS)
    return db


@pytest.fixture
def outbox(db, sidecar):
    return calls().Outbox(sidecar)
