import pytest
from asking import quality
from written import Written


def _delayed(delay, length):
    w = Written()
    w.kernel("work", (0, 5), (5 + delay, 5 + delay + length))
    return w.trace()


@pytest.mark.parametrize(("delay", "damage"), [(900, {}), (1100, {"unexplained-delay": 1})])
def test_only_a_long_delay_is_damage(delay, damage):
    assert quality(_delayed(delay, length=100)) == damage


@pytest.mark.parametrize(("length", "damage"), [(20_000, {}), (16_000, {"unexplained-delay": 1})])
def test_delays_are_damage_only_as_a_notable_part_of_the_run(length, damage):
    assert quality(_delayed(2000, length)) == damage
