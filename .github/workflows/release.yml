name: release

# A tag makes a draft, which a maintainer publishes. Started by hand, it only builds.
on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  program:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, macos-15-intel, windows-latest]
        include:
          # A Linux program needs a C library at least as new as the one that built it, so an old one builds it.
          - os: ubuntu-latest
            container: python:3.11-bullseye
    runs-on: ${{ matrix.os }}
    container: ${{ matrix.container }}
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        if: ${{ !matrix.container }}
        with:
          python-version: "3.11"
      - run: pip install '.[program]'
      - run: python -m tools.program dist
      - run: pip install '.[test]'
      - run: pytest -q -m 'not oracle' tests/cli/test_program.py
        env:
          SESSIONDOCTOR_PROGRAM: dist/doctor/doctor${{ runner.os == 'Windows' && '.exe' || '' }}
      - uses: actions/upload-artifact@v6
        with:
          name: program-${{ matrix.os }}
          path: dist/sessiondoctor-*
          if-no-files-found: error

  wheel:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip wheel --no-deps --wheel-dir dist .
      - run: for wheel in *.whl; do sha256sum "$wheel" >"$wheel.sha256"; done
        working-directory: dist
      - uses: actions/upload-artifact@v6
        with:
          name: wheel
          path: dist/sessiondoctor-*
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: [program, wheel]
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          merge-multiple: true
      - run: sha256sum --check ./*.sha256
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --repo "$GITHUB_REPOSITORY" ./sessiondoctor-*
        env:
          GH_TOKEN: ${{ github.token }}
