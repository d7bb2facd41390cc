import pytest

from baseline_rt.channels import find_channel


@pytest.mark.parametrize(
    ("labels", "name", "position"),
    [
        (["AF7", "TP9"], " tp9", 1),
        (["EEG_AF7", "EEG_TP9"], "TP9", 1),
        (["Fp1", "Fp2"], "EEG FP2-REF", 1),
        (["TP9", "Right AUX"], "right_aux", 1),
        (["EEG Fp1-REF", "Fp1"], "fp1", 1),
        (["TP10"], "TP1", None),
        (["+"], "-", None),
    ],
)
def test_a_channel_is_found_however_it_is_spelled(labels, name, position):
    assert find_channel(labels, name) == position
