import pytest

from baseline_rt.errors import InvalidInputError
from baseline_rt.profiles import find_profile, profiles

OWN = 'driver = "lsl"\nchannels = ["Fp1", "Fp2"]\nrate_hz = 500\n'


@pytest.mark.parametrize(
    ("name", "profile_id"),
    [
        ("Muse_2", "muse-2"),
        ("MUSE S", "muse-s"),
        ("athena", "muse-s-athena"),
        ("OpenBCI Cyton+Daisy", "cyton-daisy"),
        ("emotiv-epocx", "epoc-x"),
    ],
)
def test_a_name_is_understood_however_it_is_spelled(name, profile_id):
    assert find_profile(name).id == profile_id


def test_users_add_and_replace_profiles(config_folder):
    (config_folder / "devices" / "My_Cap.toml").write_text(f'aliases = ["cap"]\n{OWN}')
    (config_folder / "devices" / "muse-2.toml").write_text(OWN, encoding="utf-8-sig")
    assert find_profile("my-cap") == find_profile("cap") == profiles()["My_Cap"]
    assert find_profile("Muse 2").rate_hz == 500


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("driver = ", "Invalid value"),
        (OWN + "rate = 1", "rate"),
        (OWN.replace("lsl", "brainflow"), "board_id"),
    ],
)
def test_a_faulty_profile_is_named_and_stops_no_other(config_folder, text, cause):
    (config_folder / "devices" / "cap.toml").write_text(text)
    with pytest.raises(InvalidInputError, match=rf"cap\.toml.*{cause}"):
        find_profile("cap")
    assert find_profile("daisy").rate_hz == 125
