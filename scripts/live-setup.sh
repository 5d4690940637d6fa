# Sourced by test-live and faults. Shifts off their first two arguments, and changes to tests/live.
if [[ $# -lt 2 || ! -f $1 || ! -x $1 || ! -f $2 ]]; then
  echo "usage: $0 BINARY FAKE_NVML_LIB [ARGUMENTS]" >&2
  exit 2
fi
RANKWATCH=$(realpath "$1")
FAKE_NVML_LIB=$(realpath "$2")
shift 2
cd "$(dirname "$0")/.."
. scripts/debian-programs.sh
need prometheus prometheus

. scripts/python-packages.sh
use_venv live tests/live/requirements.txt
export RANKWATCH FAKE_NVML_LIB PYTHONPATH=$PWD/tests/harness
# grpcio would log each handshake that a test makes fail.
export GRPC_VERBOSITY=NONE
cd tests/live
