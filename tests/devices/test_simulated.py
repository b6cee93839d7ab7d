"""On a simulated accelerator: what waits for it, and what Apple's would refuse."""

import json
import math
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow


@pytest.fixture
def scenarios(python, tiny_data):
    script = Path(__file__).with_name("scenarios.py")
    return lambda *names, **how: json.loads(python(script, tiny_data.path, *names, **how))


def test_training_waits_for_its_device_only_to_log_and_to_save(scenarios):
    found = scenarios("waits", "nan", "whole_run", "solid")
    first, *between, logged = found["waits"]["waits"]
    assert all("a copy" in what for what in first)  # of tables, once for each grid
    assert between == [[], [], [], []]
    assert "loss_record.py" in logged[0]
    terms = {
        "critic/gradient_penalty",
        "generator/adversarial",
        "generator/crisp",
        "generator/stress",
    }
    assert set(found["waits"]["terms"]) > terms | {"generator/compliance", "generator/simp_step"}

    assert len(found["nan"]["messages"]) == 2
    assert all("generator/spoilt is nan at step 3" in text for text in found["nan"]["messages"])
    assert found["nan"]["saved"] == ["epoch=0-step=1.ckpt", "epoch=0-step=2.ckpt"]

    run = found["whole_run"]
    assert run["timed"] == run["made_by"] == "batched on simulated"
    assert run["factored_there"]
    assert run["predicted_alike"]
    assert math.isfinite(found["solid"]["metrics"]["val/compliance_error"])
    there, here = found["solid"]["compliances"]
    assert there == pytest.approx(here, rel=0.02)


def test_no_float64_reaches_a_device_that_refuses_it(scenarios):
    found = scenarios("whole_run", "tables", "refiner", SIMULATE_APPLE="1")
    assert math.isfinite(found["refiner"]["val/compliance_error"])
    run = found["whole_run"]
    assert math.isfinite(
        run["metrics"]["val/compliance_error"] + run["metrics"]["test/compliance_error"]
    )
    assert run["timed"] == run["made_by"] == "one by one on cpu"
    assert not run["factored_there"]
    assert run["predicted_alike"]
    assert [metrics["step"] > 0 for metrics in found["tables"]] == [True, True]
