name: sessiondoctor
description: Fail the build if an exported DeepSeek Harness (dsh) session log is broken.
inputs:
  paths:
    description: Logs, export ZIPs or folders of them, one a line.
    default: .
  target:
    description: Your release of dsh, such as 0.1.5, or its log format (0, 3 or 4).
    default: "4"
  fail-on:
    description: The least that fails the build (note, problem, stuck or never).
    default: problem
  ignore:
    description: Rules to leave out, with commas between them.
    default: ""
  exclude:
    description: Globs of files and folders to pass over, one a line.
    default: ""
  empty-ok:
    description: Pass if there is no log at all (true or false).
    default: "false"
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false
    - shell: bash
      # Inputs travel as variables, so that none is ever read as shell code.
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        PATHS: ${{ inputs.paths }}
        TARGET: ${{ inputs.target }}
        FAIL_ON: ${{ inputs.fail-on }}
        IGNORE: ${{ inputs.ignore }}
        EXCLUDE: ${{ inputs.exclude }}
        EMPTY_OK: ${{ inputs.empty-ok }}
      run: |
        tools="$RUNNER_TEMP/sessiondoctor"
        "$PYTHON" -m pip install --quiet --upgrade --target "$tools" "$GITHUB_ACTION_PATH"
        paths=()
        while IFS= read -r path; do
          if [ -n "$path" ]; then paths+=("$path"); fi
        done <<< "$PATHS"
        options=(--format github --target "$TARGET" --fail-on "$FAIL_ON")
        if [ -n "$IGNORE" ]; then options+=(--ignore "$IGNORE"); fi
        if [ "$EMPTY_OK" = true ]; then options+=(--empty-ok); fi
        while IFS= read -r glob; do
          if [ -n "$glob" ]; then options+=("--exclude=$glob"); fi
        done <<< "$EXCLUDE"
        PYTHONPATH="$tools" "$PYTHON" -P -m sessiondoctor scan "${options[@]}" -- "${paths[@]}"
