import doctest
from pathlib import Path

import sklearn_aggmetrics as agg


def test_the_readmes_program_runs(run_python):
    readme = (Path(__file__).parents[1] / "README.md").read_text(encoding="utf-8")
    program = readme.split("```python\n")[1].split("```")[0].rstrip()
    assert "class_weight" in run_python(
        program.replace("\nGrid", "\nprint(Grid") + ".best_params_)"
    )


def test_the_readmes_output_is_real():
    readme = (Path(__file__).parents[1] / "README.md").read_text(encoding="utf-8")
    session = "\n".join(part.split("```")[0] for part in readme.split("```pycon\n")[1:])
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
    runner.run(doctest.DocTestParser().get_doctest(session, {"agg": agg}, "README", None, 0))
    assert runner.tries > 5
    assert runner.failures == 0


def test_the_quickstart_earns_more_by_its_own_measure(run_python):
    source = Path(__file__).parents[1] / "examples" / "quickstart.py"
    lines = run_python(source.read_text(encoding="utf-8")).splitlines()
    by_accuracy, *by_profit = (
        float(line.split()[1]) for line in lines if line.startswith("10,000")
    )
    assert len(by_profit) == 2
    assert min(by_profit) > 1.2 * by_accuracy
