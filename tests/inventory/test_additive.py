import pytest

from provision.errors import InputError
from provision.inventory.model import Inventory, Target

SITE = """
clusters: {alpha: {login: a, vars: {extra_home_links: {a: /1, b: /1}, home_links: {team: /1}}}}
users:
  lead: {accounts: [alpha]}
  new_user: {accounts: [alpha], vars: {extra_home_links: {b: /2, c: /2}, home_links: {own: /2}}}
"""


def test_only_the_extra_variables_add_up_and_only_for_that_user(load):
    inventory = load({"site.yml": SITE})
    assert inventory.variables("new_user@alpha")["extra_home_links"] == {"a": "/1", "b": "/2", "c": "/2"}
    assert inventory.variables("new_user@alpha")["home_links"] == {"own": "/2"}
    assert inventory.variables("lead@alpha")["extra_home_links"] == {"a": "/1", "b": "/1"}


def test_a_target_rebuilt_from_its_layers_has_the_same_variables(load):
    inventory, name = load({"site.yml": SITE}), "new_user@alpha"
    rebuilt = Inventory({name: Target(name, [], inline=inventory.layers(name))}, {"all": [name]}, {}, {}, [])
    assert rebuilt.variables(name) == inventory.variables(name)


def test_targets_still_share_the_cluster_s_layer(load):
    inventory = load({"site.yml": SITE})
    first, second = (
        next(layer.values for layer in inventory.layers(name) if "home_links" in layer.values)
        for name in inventory.targets
    )
    assert first is second


def test_what_can_t_be_added_up_is_refused(load):
    with pytest.raises(InputError, match=r"site.yml:2:37: extra_home_links adds entries, so write it as"):
        load({"site.yml": SITE.replace("{a: /1, b: /1}", "[a]")}).variables("lead@alpha")
