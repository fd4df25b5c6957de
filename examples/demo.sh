#!/bin/sh
# Runs both examples through a server of their own. `fcd` and its `python` must be on the PATH.
set -eu
cd "$(dirname "$0")"
out=${1:?give a folder for the results, as an absolute path}
unset FCD_DATABASE FCD_BLOBS FCD_KAFKA
FCD_HOME=$(mktemp -d)
export FCD_HOME

# Its standard output is only the link that creates an admin, of no use in a server this brief.
: >"$FCD_HOME/log"
fcd serve --port 0 >/dev/null 2>"$FCD_HOME/log" &
server=$!
trap 'kill $server; wait $server; rm -rf "$FCD_HOME"' EXIT

printf '\n== Checking a file needs no server\n'
# The example has faulty records on purpose, and `fcd check` says so with status 1.
fcd check suppliers/suppliers.csv --rules suppliers/rules.yaml --out "$out" --findings || test $? -eq 1

printf '\n== Cleaning repairs what has only one right spelling\n'
fcd clean suppliers/prospects.csv --rules suppliers/prospects.yaml --out "$out/cleaned"
cat "$out/cleaned/cleaned.csv"

until FCD_URL=$(grep -o 'http://[0-9.:]*' "$FCD_HOME/log"); do
  kill -0 $server || { cat "$FCD_HOME/log"; exit 1; }
  sleep 0.2
done
export FCD_URL

printf '\n== A request and its answer, each in its own vocabulary\n'
fcd dictionary import projects/dictionary.csv
alm=$(fcd app add alm --vocabulary alm)
analytics=$(fcd app add analytics --vocabulary analytics)
FCD_TOKEN=$alm python projects/provider.py &
provider=$!
FCD_TOKEN=$analytics python projects/requester.py
wait $provider

printf '\n== A feed whose rules the sender cannot escape\n'
fcd dictionary import suppliers/dictionary.csv
erp=$(fcd app add erp --vocabulary erp)
payments=$(fcd app add payments --vocabulary payments)
fcd feed add suppliers --from erp --to payments --rules suppliers/rules.yaml --withhold
FCD_TOKEN=$erp python suppliers/provider.py
FCD_TOKEN=$payments python suppliers/requester.py
