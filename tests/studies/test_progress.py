from baseline_rt.studies.progress import progress


def test_progress_leaves_standard_output_to_the_result(capsys):
    assert list(progress("abc", "Letters")) == ["a", "b", "c"]
    captured = capsys.readouterr()
    assert captured.out == ""
    assert captured.err.startswith("Letters: 1 of 3")
