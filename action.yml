name: netprobe
description: Finds the broken link in a Kubernetes cluster's network, and fails the job with its cause.
branding: {icon: activity, color: red}

inputs:
  kubeconfig:
    description: The path of a kubeconfig. By default it is looked for where kubectl looks.
    default: ""
  context:
    description: The kubeconfig's context.
    default: ""
  namespaces:
    description: Look only at these namespaces, separated by spaces, commas or line breaks.
    default: ""
  config:
    description: The path of a netprobe.yaml, with targets, expectations and waivers.
    default: ""
  baseline:
    description: The path of an earlier report.json. Only findings that it lacks fail the job.
    default: ""
  wait:
    description: Survey again until the cluster passes, for up to this long, as in 90s or 5m.
    default: ""
  fail-on:
    description: The least severity that fails the job, which is error, warning or never.
    default: error
  image:
    description: An image with Python 3.11 or later that the nodes can pull, for the temporary agents.
    default: ""
  arguments:
    description: More arguments for netprobe map, one to a line, as in --timeout=300. No shell reads them.
    default: ""
  out:
    description: The folder for the report, on the runner. It keeps the real names, and is not what is uploaded.
    default: reports/latest
  artifact:
    description: >-
      The name to upload this run's report under. {id} stands for the job, its place in a matrix and a random part.
      If it is empty, nothing is uploaded.
    default: netprobe-report-{id}
  redact:
    description: >-
      Whether to replace names and addresses in the artifact, the job's summary and its log: true, false, or auto,
      which does unless the repository is known to be private.
    default: auto

outputs:
  verdict:
    description: healthy, broken or inconclusive. Empty after bad usage, or a failure of netprobe itself.
    value: ${{ steps.map.outputs.verdict }}
  exit-code:
    description: That of netprobe map.
    value: ${{ steps.map.outputs.exit-code }}
  artifact-name:
    description: The name that the report is uploaded under.
    value: ${{ steps.map.outputs.artifact-name }}
  artifact-path:
    description: The folder that is uploaded, for later steps that publish the report.
    value: ${{ steps.map.outputs.artifact-path }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.13"
        update-environment: false
    - name: Install netprobe
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/netprobe"
        "$RUNNER_TEMP/netprobe/bin/pip" install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"
    - id: map
      name: Survey the cluster
      shell: bash
      # Inputs reach the script as variables, so that none can become part of it.
      env:
        INPUT_KUBECONFIG: ${{ inputs.kubeconfig }}
        INPUT_CONTEXT: ${{ inputs.context }}
        INPUT_NAMESPACES: ${{ inputs.namespaces }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_WAIT: ${{ inputs.wait }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_IMAGE: ${{ inputs.image }}
        INPUT_ARGUMENTS: ${{ inputs.arguments }}
        INPUT_OUT: ${{ inputs.out }}
        INPUT_ARTIFACT: ${{ inputs.artifact }}
        INPUT_REDACT: ${{ inputs.redact }}
        REPOSITORY_IS_PRIVATE: ${{ github.event.repository.private }}
        JOB_INDEX: ${{ strategy.job-index }}
      run: |
        words=(map)
        add() { if [ -n "$2" ]; then words+=("--$1=$2"); fi; }
        add kubeconfig "$INPUT_KUBECONFIG"
        add context "$INPUT_CONTEXT"
        add config "$INPUT_CONFIG"
        add baseline "$INPUT_BASELINE"
        add wait "$INPUT_WAIT"
        add fail-on "$INPUT_FAIL_ON"
        add image "$INPUT_IMAGE"
        add out "$INPUT_OUT"
        while read -r name; do add namespace "$name"; done < <(tr ', ' '\n' <<< "$INPUT_NAMESPACES")
        while read -r line; do if [ -n "$line" ]; then words+=("$line"); fi; done <<< "$INPUT_ARGUMENTS"

        case "$INPUT_REDACT" in
          true) words+=(--public) ;;
          false) ;;
          auto | "") if [ "$REPOSITORY_IS_PRIVATE" != true ]; then words+=(--public); fi ;;
          *)
            echo "netprobe: the input redact must be auto, true or false" >&2
            echo "exit-code=2" >> "$GITHUB_OUTPUT"
            exit 2
            ;;
        esac

        # A new folder holds nothing of the user's, and nothing of an earlier run's.
        artifact=$(mktemp -d "$RUNNER_TEMP/netprobe-report.XXXXXXXX")
        words+=("--artifact=$artifact")
        id="${GITHUB_JOB:-job}-${JOB_INDEX:-0}-${artifact##*.}"
        name="${INPUT_ARTIFACT//$'\n'/ }"
        echo "artifact-name=${name//\{id\}/$id}" >> "$GITHUB_OUTPUT"
        echo "artifact-path=$artifact" >> "$GITHUB_OUTPUT"

        # The report quotes the cluster, and the runner would obey a quoted line that looks like one of its commands.
        bin="$RUNNER_TEMP/netprobe/bin"
        token=$("$bin/python" -c 'import secrets; print(secrets.token_hex())')
        echo "::stop-commands::$token"
        "$bin/netprobe" "${words[@]}" &
        pid=$!
        # A cancelled job signals only this shell. netprobe still has agents to remove and a report to write.
        trap 'kill "$pid"' INT TERM
        while code=0; wait "$pid" || code=$?; kill -0 "$pid" 2>/dev/null; do :; done
        echo "::$token::"

        echo "exit-code=$code" >> "$GITHUB_OUTPUT"
        if [ "$code" != 2 ] && [ -f "$artifact/report.json" ]; then
          "$bin/python" -c 'import json, sys; print("verdict=" + json.load(sys.stdin.buffer)["verdict"])' \
            < "$artifact/report.json" >> "$GITHUB_OUTPUT"
        fi
        exit "$code"
    - if: ${{ always() && steps.map.outputs.artifact-name != '' }}
      uses: actions/upload-artifact@v4
      with:
        name: ${{ steps.map.outputs.artifact-name }}
        path: ${{ steps.map.outputs.artifact-path }}
