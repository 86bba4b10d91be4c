def test_a_targets_settings_include_those_that_all_share(cli):
    keys = cli("targets", "J722S").stdout.splitlines()
    assert {"tools", "sdk", "max_num_subgraphs", "cut_outputs", "fixes"} <= set(keys)
