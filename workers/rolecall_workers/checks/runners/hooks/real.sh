# Each wrapper reads this. It sets `real` to the program that the wrapper stands in front of.
# A runner sets ROLECALL_IN_RUNNER, so that another which its tests start is left as it is.
real=$(PATH=${PATH#*"${0%/*}":} command -v "${0##*/}")
reports=${0%/*/*}
if [ "$real" = "$0" ] || [ -z "$real" ]; then
  echo "${0##*/}: command not found" >&2
  exit 127
fi
if [ -n "${ROLECALL_IN_RUNNER-}${PYTEST_CURRENT_TEST-}" ]; then
  exec "$real" "$@"
fi
