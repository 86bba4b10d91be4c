def test_a_targets_settings_are_each_listed_once_with_those_that_all_share(cli):
    lines = cli("targets", "J722S").stdout.splitlines()
    for key in ("tools", "sdk", "max_num_subgraphs", "cut_outputs", "fixes"):
        assert lines.count(key) == 1
