import subprocess
from pathlib import Path

import pytest
import yaml

COMPOUND = Path(__file__).parent.parent / "compound"


def generate(controller: str, seed: int, out: Path) -> list[str]:
    subprocess.run([COMPOUND, controller, "--seed", str(seed), "--count", "8", "--out", out], check=True)
    return [path.read_text() for path in sorted(out.iterdir())]


@pytest.mark.parametrize("controller", ["statefulset", "deployment", "lws", "fluid", "kubeblocks@1.2", "rbg@0.6"])
def test_a_seed_gives_the_same_scenarios_each_with_a_past_and_a_change(controller: str, tmp_path: Path) -> None:
    texts = generate(controller, 1, tmp_path / "first")
    assert texts == generate(controller, 1, tmp_path / "again")
    assert len(set(texts)) == 8
    for scenario in map(yaml.safe_load, texts):
        assert scenario["setup"][0]["patch"]["spec"]
        assert scenario["change"]["spec"]
