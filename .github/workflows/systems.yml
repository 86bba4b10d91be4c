name: Systems

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  system:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    defaults:
      run:
        shell: bash
    env:
      CI: ${{ matrix.os == 'ubuntu-latest' }} # Only there must every compiler and emulator be present.
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: System packages
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sed 's/#.*//' packaging/debian-*packages.txt | xargs sudo apt-get install --yes --no-install-recommends
      - name: Run
        run: python packaging/bootstrap.py run compile example:sine -o "$RUNNER_TEMP/sine.bundle"
      - name: Test
        run: python packaging/bootstrap.py test
      - name: Desktop package
        if: ${{ !cancelled() }}
        run: |
          mkdir "$RUNNER_TEMP/gnu"
          curl --fail --output "$RUNNER_TEMP/gnu/GPL-3" https://www.gnu.org/licenses/gpl-3.0.txt
          curl --fail --output "$RUNNER_TEMP/gnu/LGPL-3" https://www.gnu.org/licenses/lgpl-3.0.txt
          python packaging/bootstrap.py package --gnu-texts "$RUNNER_TEMP/gnu"
          tar --create --gzip --file package.tar.gz --directory dist .
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: npu-workbench-${{ runner.os }}
          path: package.tar.gz
