from pathlib import Path

import sklearn_aggmetrics as agg


def test_the_readmes_program_runs(run_python):
    readme = (Path(__file__).parents[1] / "README.md").read_text(encoding="utf-8")
    program = readme.split("```python\n")[1].split("```")[0].rstrip()
    assert "class_weight" in run_python(
        program.replace("\nGrid", "\nprint(Grid") + ".best_params_)"
    )


def test_the_quickstart_tunes_by_its_string_and_prints_the_table(run_python):
    source = Path(__file__).parents[1] / "examples" / "quickstart.py"
    output = run_python(source.read_text(encoding="utf-8"))
    assert "{0: 1, 1: 10}" in output  # the class weights nearest to the formula's costs
    rows = [line.split()[0] for line in output.splitlines()[-22:]]
    assert rows == [*agg.list_measures(), "cost_accuracy"]
