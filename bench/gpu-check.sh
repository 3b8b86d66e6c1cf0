#!/usr/bin/env bash
# Everything that needs a real GPU: the tests, compute-sanitizer, and the benchmark.
# Arguments choose among: tests memcheck racecheck bench scale ensembles. Logs go to $OUT.
set -uo pipefail
cd "$(dirname "$0")/.."
PYTHON=${PYTHON:-python3}
OUT=${OUT:-build/gpu-check}
mkdir -p "$OUT"
export GPUCART_REQUIRE_GPU=1

sanitize() {
    compute-sanitizer --tool "$1" --error-exitcode 1 "$PYTHON" -m pytest -q -x \
        tests/test_cuda_host.py -k every_kernel
}

step() {
    case $1 in
        tests) "$PYTHON" -m pytest -q -k "cuda or device" ;;
        memcheck | racecheck) sanitize "$1" ;;
        bench)
            "$PYTHON" -m bench --rows 10000000 --columns 28 --tables friedman --repeats 2 \
                --workloads depth-8,unlimited,analysis,predict \
                --contenders gpucart-cuda,gpucart-cuda-host,xgboost-cuda,cuml --json "$OUT/bench.json"
            ;;
        scale)
            for rows in 10000000 100000000; do
                "$PYTHON" -m bench --rows $rows --columns 28 --tables friedman --workloads depth-12 \
                    --contenders gpucart-cuda --json "$OUT/scale-$rows.json" || return
            done
            ;;
        ensembles) "$PYTHON" -m bench.ensembles --rows 1000000 --contenders gpucart-cuda,xgboost-cuda ;;
        *) echo "unknown step: $1" && return 2 ;;
    esac
}

[ $# -gt 0 ] || set -- tests memcheck racecheck bench scale ensembles
failed=()
for name in "$@"; do
    echo "== $name"
    step "$name" 2>&1 | tee "$OUT/$name.log" | tail -n 60 || failed+=("$name")
done
[ ${#failed[@]} -eq 0 ] || { echo "failed: ${failed[*]}"; exit 1; }
